"""The solvers of penalized linear models, for numbers and for classes."""
