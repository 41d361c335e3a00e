-- The first step back along a path, for totals that are multiplied by a quantity of the table before the last.
-- One row per (id, moment, attribute).
select
    near.id, greatest(near.moment, far.moment) as moment, far.attribute, far.category, sum(far.n) as n,
    sum(cast(cast(far.total as double) * near.quantity as decimal(38, 12))) as total,
    min(far.low) as low, max(far.high) as high
from (select {id} as id, {onward} as onward, {time} as moment, {quantity} as quantity from {table}) as near
join ({far}) as far on far.id = near.onward
where near.id is not null and near.quantity is not null and far.total is not null
group by near.id, greatest(near.moment, far.moment), far.attribute, far.category
