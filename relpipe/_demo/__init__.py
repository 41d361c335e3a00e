"""Synthetic databases for `relpipe demo`."""
