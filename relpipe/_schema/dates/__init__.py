"""Dates and times that are written as text or as numbers.

Python looks at a sample of a column and infers how it is spelled. The engine then reads the whole column in SQL.
"""
