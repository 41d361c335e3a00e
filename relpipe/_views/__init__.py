"""Turn a schema and a target into SQL views, and those into Evidence."""
