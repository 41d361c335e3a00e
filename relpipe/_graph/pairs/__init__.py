"""Candidates for each row, and the features of each pair. Everything is a sparse product, a block of rows at a time."""
