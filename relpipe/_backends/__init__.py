"""Backends fit, predict and validate, either in memory or as SQL."""
