"""The report: its facts, the SQL behind them, and the page that shows them."""
