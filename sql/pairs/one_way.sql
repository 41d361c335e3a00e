-- The pairs along a path, by the positions of their two ends. No row is paired with itself.
-- One row per row of the table of the pairs, or per item of its lists.
select near.position as "first", far.position as "second", coalesce(near.moment, '-inf') as moment{amounts}
from ({near}) as near
join (select {position} as position, {id} as id from {table} as own) as far on far.id = near.v0
where not ({is_reflexive} and near.position = far.position)
