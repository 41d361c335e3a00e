-- The known labels of a row's role, with the prior.
-- One row per row.
select roles.position, {masses}
from ({roles}) as roles
left join {counts} as votes on votes.role = roles.role
