-- The numbers of one of the target table's own vectors.
-- One row per (row, number).
select place.position, cast(own.category as integer) as component, own.number
from ({components}) as own
join {index} as place on place."row" = own.id
