"""The links between target rows, and the dataset that holds them together with the features."""
