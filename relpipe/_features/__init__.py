"""The content features of a task, as SQL views and as matrices."""
