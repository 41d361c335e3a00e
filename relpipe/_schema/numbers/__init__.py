"""What the values of a column of numbers show: amounts, codes, and numbers that stand for a blank."""
