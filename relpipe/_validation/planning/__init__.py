"""Planning which known rows to hold out."""
