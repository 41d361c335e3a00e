-- Each row's duration, and the facts of `Clock`: the least duration that it can have if it is open, that until its
-- anchor, and its start. A row without an anchor gets the usual one.
-- One row per row that is asked about.
with waits as ({waits})
select
    "row", duration,
    coalesce(greatest(({end} - start) / {unit} + {step}, 0), 0) as c0,
    coalesce((anchor - start) / {unit}, usual.lead, 0) as c1,
    coalesce(start, {end}) as c2
from waits
cross join (select median((anchor - start) / {unit}) as lead from waits) as usual
