"""Finished trials on disk: the store, provenance, resumption and export."""
