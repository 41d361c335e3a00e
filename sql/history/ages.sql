-- The ages of the dates at the end of a to-one path, at each row's time. A date that has not yet passed is blank.
-- One row per target row that the path reaches.
select near."row", 0 as span, {ages}
from ({near}) as near
join ({far}) as far on far.id = near.id
where far.moment is null or far.moment < near.moment
