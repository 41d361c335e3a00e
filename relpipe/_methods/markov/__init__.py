"""A pairwise Markov network, and the two methods that run inference on it."""
