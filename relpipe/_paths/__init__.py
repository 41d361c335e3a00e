"""The paths that join other tables to a row, and when the rows along them became known."""
