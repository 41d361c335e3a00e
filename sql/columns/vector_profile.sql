-- The lengths of a column's lists of numbers, whether any number has a fraction, and the cells that give no list.
-- One row.
select
    coalesce(min(nullif(array_length(numbers), 0)), 0) as shortest,
    coalesce(max(array_length(numbers)), 0) as longest,
    count(*) filter (where array_length(list_filter(numbers, lambda item: item <> floor(item))) > 0) as fractions,
    count(*) filter (where numbers is null) as unread
from (select {numbers} as numbers from {table} where {is_filled}) as lists
