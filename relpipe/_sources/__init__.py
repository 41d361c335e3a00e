"""Read a source into an engine, and work out its schema."""
