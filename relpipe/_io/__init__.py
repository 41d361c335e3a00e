"""Reading sources into an engine, and writing results to files and tables."""
