-- The rows that exist at each cutoff, are active if that is asked, and meet any filter. Cutoff 0 is the date of the
-- forecast itself.
-- One row per (row, cutoff).
select entities.place, entities.id, entities.since, cutoffs.number as cutoff
from {entities} as entities
cross join {cutoffs} as cutoffs (number, moment)
{active}
where (entities.since < cutoffs.moment or (cutoffs.number = 0 and entities.moment is null))
    and (entities.until is null or entities.until >= cutoffs.moment)
    and {is_met}
