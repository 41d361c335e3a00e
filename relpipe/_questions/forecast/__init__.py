"""Forecasts: the rows of a table at cutoffs back through history, each labeled by what its events did next."""
