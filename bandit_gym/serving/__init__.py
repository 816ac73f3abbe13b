"""Serving: decisions with ids, the decision store, checks of rewards, and lift."""
