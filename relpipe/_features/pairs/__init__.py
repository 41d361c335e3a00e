"""What is known of the rows, the items and the pairs of a recommender, fetched from SQL."""
