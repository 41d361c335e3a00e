"""Whether links will help: autocorrelation, the rule of Dhurandhar and Dobra, and a validated gain."""
