"""Past predictions, read back and measured in SQL against the labels that are known by now."""
