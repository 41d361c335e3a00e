-- A seeded sample of the known rows, at a rate for each class, numbered in key order.
-- One row per sampled row.
select place."row", known.position as origin, known.class,
    cast(row_number() over (order by known.position) - 1 as integer) as position
from (
    select position, known.class
    from {known} as known
    join {rates} as rates (class, rate) on rates.class = known.class
    where {draw} < rates.rate
) as known
join {_index} as place on place.position = known.position
