"""Blanks that mean "not yet": finding them from the values, and saying how long each row has waited."""
