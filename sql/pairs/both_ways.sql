-- The links among the rows of one table, by their positions, in both directions.
-- Two rows per link between different rows.
select
    unnest([near.position, far.position]) as "first", unnest([far.position, near.position]) as "second",
    coalesce(near.moment, '-inf') as moment{amounts}
from ({near}) as near
join (select {position} as position, {id} as id from {table} as own) as far on far.id = near.v0
where near.position <> far.position
