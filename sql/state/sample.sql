-- A seeded sample of the rows that have a time, at one rate for today's, one for those before and one for the rest.
-- One row per sampled row, numbered in key order.
select "row", moment, class, value, cast(row_number() over (order by position) - 1 as integer) as position
from (
    select place."row", place.position, place.moment, coalesce(known.class, {hidden}) as class, coalesce(known.value, 0) as value
    from {_index} as place
    left join ({known}) as known on known.position = place.position
    where place.moment is not null
) as labeled
where {draw} < case
    when moment >= {today} then {today_rate}
    when moment between {before_starts} and {before_ends} then {before_rate}
    else {other_rate}
end
