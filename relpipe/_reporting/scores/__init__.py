"""The page of `score`."""
