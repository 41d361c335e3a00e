-- contingency_table(table_name, first, second): the counts of two columns' values, leaving out NULLs.
-- One row per pair of values that occurs.
select a as value, b as label, count(*) as count
from (
    select columns(lambda name: lower(name) = lower(first)) as a, columns(lambda name: lower(name) = lower(second)) as b
    from query_table(table_name)
)
where a is not null and b is not null
group by a, b
order by a, b
