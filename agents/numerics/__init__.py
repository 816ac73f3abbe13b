"""Numerical routines that agents share, mostly as JIT-compiled functions."""
