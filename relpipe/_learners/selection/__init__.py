"""Feature selection by mutual information."""
