-- The lengths of a column's lists of numbers, and whether any number has a fraction.
-- One row.
select
    coalesce(min(array_length(numbers)), 0) as shortest,
    coalesce(max(array_length(numbers)), 0) as longest,
    count(*) filter (where array_length(list_filter(numbers, lambda item: item <> floor(item))) > 0) as fractions
from (select {numbers} as numbers from {table}) as lists
where array_length(numbers) > 0
