"""Run SQL. An engine knows no step's name."""
