-- The classes that an outcome has had, with that of no events.
-- One row per class, in order.
select distinct value
from (select value from {outcomes} union all select value from ({nothing}) as nothing) as outcomes
where value is not null
order by value
limit {most}
