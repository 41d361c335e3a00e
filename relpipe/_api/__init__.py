"""The public functions, one module each, over one pipeline."""
