"""History: what the events along each path say at a row's time, over its last events and over windows of time."""
