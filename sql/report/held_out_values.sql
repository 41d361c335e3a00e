-- Some columns of the view universal, for the rows at some positions.
-- One row per such position.
select place.position, {columns}
from {universal} as universal
join {_index} as place on place."row" = universal."row"
where place.position in (select position from {wanted})
