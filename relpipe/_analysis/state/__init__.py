"""Finding the columns and tables that hold today's state, by their values. docs/forecasting.md gives the rules."""
