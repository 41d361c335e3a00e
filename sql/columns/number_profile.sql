-- What a number column holds. Only whole numbers can be keys or codes, so only they are counted apart.
-- One row.
select
    count(value) as filled,
    count(distinct case when value = floor(value) then value end) as "distinct",
    coalesce(bool_and(value = floor(value) and abs(value) < {largest_whole}), true) as whole,
    min(value) as low,
    max(value) as high
from (select {column} as value from {table} where isfinite({column}))
