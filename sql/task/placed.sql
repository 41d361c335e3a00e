-- Some values of the rows to which an index gives a position.
-- One row per such row.
select place.position, own.*
from ({values}) as own
join {index} as place on place."row" = own."row"
