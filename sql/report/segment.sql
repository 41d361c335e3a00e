-- The held-out score in one segment, and in the other rows.
-- One row for each of the two.
select
    coalesce({condition}, false) as in_segment, count(*) as n,
    sum({weight} * {score}) / sum({weight}) as {name}
from {held_out} as held_out
join universal using ({key})
group by 1
order by 1 desc
