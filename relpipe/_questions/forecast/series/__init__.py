"""Each row's outcomes, window after window, as a time series: its seasons, plans, level and trend."""
