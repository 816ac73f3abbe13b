"""Markdown, LaTeX, number formats and plot style, for every report."""
