"""Off-policy evaluation and replay of policies and agents on logged data."""
