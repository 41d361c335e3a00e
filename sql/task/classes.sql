-- The classes, in the order of their own type, with how many rows have each.
-- One row per class.
select label, min(value) as value, count(*) as members
from ({labels}) as written
where label not in ({missing})
group by label
order by value, label
