"""The kinds of target. Each knows how its labels are read, how predictions of it are scored, and how they are written.

Nothing outside this package asks which kind it has. docs/contributing.md says how to add one.
"""
