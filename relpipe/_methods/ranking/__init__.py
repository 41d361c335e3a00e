"""Ordering the candidates of a recommender. `fitting` learns a `model.Ranker`."""
