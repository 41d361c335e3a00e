"""Score methods on hidden rows."""
