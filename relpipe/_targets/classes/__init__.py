"""A target of classes."""
