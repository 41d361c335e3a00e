-- How many distinct values two columns have in common.
-- One row.
select count(*)
from (select distinct {value} as value from {table} as own) as own
join (select distinct {other_value} as value from {other} as other) as other on other.value = own.value
