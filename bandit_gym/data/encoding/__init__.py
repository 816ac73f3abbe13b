"""From typed columns to context vectors."""
