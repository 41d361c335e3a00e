-- One step back along a literal join. What it reaches counts from the latest time on the way.
-- One row per combination of joined rows.
select near.id, greatest(near.moment, far.moment) as moment{values}
from (select {id} as id, {onward} as onward, {time} as moment from {table} as passed) as near
join ({far}) as far on far.id = near.onward
