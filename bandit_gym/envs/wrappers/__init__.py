"""Passing an offline dataset through an environment's wrappers."""
