-- Count, Mode, Exists or the proportion of each class among a row's neighbors.
-- One row per (relation, position, class).
select relation, position, class, cast({value} as double) as value
from ({totals}) as totals
where c0 > {nothing}
