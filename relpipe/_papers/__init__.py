"""The two papers' generator and published figures, and their experiments run again."""

# Each name's module has `run(data, repeats, seed)`.
EXPERIMENTS = ("synthetic", "real", "transformations", "attributes", "selection")
