-- The sums of what some rows' neighbors hold.
-- One row per (relation, position, class).
select relation, position, class, {sums}
from ({passed}) as passed
group by relation, position, class
