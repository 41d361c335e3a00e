-- The mean absolute error of giving each of a run's scored rows their median.
-- One row per run that has a label.
with scored as (select run, label from ({joined}) as joined where label is not null)
select scored.run, avg(abs(scored.label - medians.middle)) as around_median
from scored
join (select run, median(label) as middle from scored group by run) as medians on medians.run = scored.run
group by scored.run
