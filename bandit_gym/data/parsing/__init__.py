"""Parsing of single values and of columns, which every stage of the reader uses."""
