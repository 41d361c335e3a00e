-- The examples of some rows and cutoffs. The label of a step is that of a later cutoff, its `target`. Today's steps have
-- the targets 0, -1, ..., which have dates and no label.
-- One row per (row, cutoff, step) that is drawn, and whose target has a date.
select place, id, since, cutoff, step, target
from (
    select place, id, since, cutoff, step, cutoff - step * case when cutoff = 0 then 1 else {overlap} end as target
    from ({eligible}) as eligible
    cross join {steps} as steps (step)
    where cutoff = 0 or {is_drawn}
) as drawn
where cutoff = 0 or target in (select number from {targets} as targets (number))
