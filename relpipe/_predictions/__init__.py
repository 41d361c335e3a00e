"""The predictions as one relation, and the decisions that are SQL over it."""
