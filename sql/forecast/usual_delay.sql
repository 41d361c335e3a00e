-- The time within which 95% of the events that have a later date reach it.
-- One row.
select quantile_cont(delay, 0.95) from (select {delay} as delay from {table} as own) as delays where delay > 0
