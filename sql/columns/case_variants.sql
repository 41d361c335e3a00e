-- Values of a column that differ only in letter case or padding.
-- One row per group of such values.
select list_sort(array_agg(value)) as spellings
from (select distinct {column} as value from {table} where trim({column}) <> '')
group by lower({folded})
having count(*) > 1
order by spellings
