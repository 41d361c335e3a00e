"""Validation: which known rows are held out, what is predicted for them, and what that shows."""
