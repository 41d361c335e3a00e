"""The kinds of question. Each makes a table of examples, and knows its own wording and its saved form.

Nothing outside this package asks which kind it has. docs/contributing.md says how to add one.
"""
