"""Markov logic up to its ground clauses: the syntax, the predicates that a task offers, and grounding in SQL."""
