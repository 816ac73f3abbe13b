"""Rendered frames of the environments."""
