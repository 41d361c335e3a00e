-- The contingency table of two columns, leaving out NULLs.
-- One row per pair of values that occurs.
select a as value, b as label, count(*) as count
from (select {value} as a, {label} as b from {table}) as pairs
where a is not null and b is not null
group by a, b
order by a, b
