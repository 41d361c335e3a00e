-- One step back along a path. Aggregating before each join gives the numbers of the literal join without its size.
-- One row per (id, moment, attribute, category).
select id, moment, attribute, category, sum(n) as n, sum(total) as total, min(low) as low, max(high) as high
from (
    select
        near.id, greatest(near.moment, far.moment) as moment, far.attribute, far.category,
        far.n, far.total, far.low, far.high
    from (select {id} as id, {onward} as onward, {time} as moment from {table}) as near
    join ({far}) as far on far.id = near.onward
    where near.id is not null
) as joined
group by id, moment, attribute, category
