-- The largest weight among the memberships of each attribute.
-- One row per attribute that links rows.
select attribute, max(weight) as weight
from {members}
group by attribute
