"""Past runs against what is known by now, and against what their model stated."""
