"""Checks of logged data that `read_log`, and so every command, applies."""
