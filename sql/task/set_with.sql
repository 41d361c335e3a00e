-- How many rows have each value of a column while a later date is blank, and how many once it is set. Of a column
-- with many values, only whether it has one counts. `follows` is its correlation with the time until that date.
-- One row per value.
select
    {number} as number, count(*) - count(delay) as while_blank, count(delay) as once_set, value is null as is_blank,
    covar_pop(amount, delay) / nullif(
        stddev_pop(amount) filter (where delay is not null) * stddev_pop(delay) filter (where amount is not null), 0
    ) as follows
from (select {value} as value, {amount} as amount, {delay} as delay from {table} as own) as own
group by value
