"""Reading bytes into a table of raw values, and writing tables."""
