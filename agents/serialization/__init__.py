"""Agent files: the archive, its header, and migrations from earlier formats."""
