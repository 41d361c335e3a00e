"""Users' SQL in a question. Model files hold it, so it may do nothing but compute with one table's columns."""
