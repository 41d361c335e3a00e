"""What is to be predicted: the target, its rows, the join paths from them, and splits for validation."""
