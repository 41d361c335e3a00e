-- The time of some rows, or NaN where it is blank.
-- One row per row of the index, in its order.
select coalesce(cast(place.moment as double), cast('nan' as double)) as moment
from {index} as wanted
join {_index} as place on place."row" = wanted."row"
order by wanted.position
