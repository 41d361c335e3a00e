"""Evaluation, diagnosis and reasons: what relpipe says about a task besides its predictions."""
