"""Statistics of paired trials."""
