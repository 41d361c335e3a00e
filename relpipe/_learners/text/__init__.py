"""A linear model of a text's words, word pairs and character n-grams, weighted by tf-idf."""
