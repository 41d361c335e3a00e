-- The rows of one part and their neighbors, with the share of their events that is read, and their positions in it.
-- One row per such row.
with own as (select position from {sizes} where floor(draw * {parts}) = {part}),
members as (
    select position, true as is_own, 1 as share from own
    union all
    select "second", false, share from {neighbors} where "first" in (select position from own)
)
select
    position as in_whole, bool_or(is_own) as is_own, max(share) as share,
    cast(case when {are_rows} then position else row_number() over (order by position) - 1 end as integer) as position
from members
group by members.position
