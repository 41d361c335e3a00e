-- The facts of some rows. One that has not begun does so never.
-- One row per wanted row, in their order.
select coalesce(facts.since, cast('inf' as double)) as since{columns}
from {wanted} as wanted
join {facts} as facts on facts.place = wanted.place
order by wanted.line
