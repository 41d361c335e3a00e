-- What each row of one side reaches along a path.
-- One row per combination of joined rows.
select own.position, far.* exclude (id)
from (select {position} as position, {id} as id from {table} as own) as own
join ({far}) as far on far.id = own.id
