"""Turn results into terminal tables and files."""
