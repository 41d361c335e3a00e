"""A target of numbers."""
