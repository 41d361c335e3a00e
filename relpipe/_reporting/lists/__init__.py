"""The report of a recommender."""
