"""A fitted method with its feature recipe, and the file that holds the two."""
