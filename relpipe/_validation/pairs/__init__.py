"""Validating a recommender as it will be used: on the latest windows, or on hidden pairs."""
