"""Small trees that each read few of the inputs, so that they cannot learn the rare rows by heart."""

from relpipe._learners.rare.growth import TreeSize

fit = TreeSize(leaves=6, column_share=0.3, learning_rate=0.07).fit
