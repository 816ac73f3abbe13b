"""A fixed set of scenarios, on which any agent can be ranked."""
