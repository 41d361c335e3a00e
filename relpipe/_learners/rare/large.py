"""Large trees that each read most of the inputs, for a class that follows from three or more columns together."""

from relpipe._learners.rare.growth import TreeSize

fit = TreeSize(leaves=24, column_share=0.7, learning_rate=0.04).fit
