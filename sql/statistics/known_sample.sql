-- A sample of the known rows that does not depend on their order.
-- One row per sampled row.
select *
from {known}
order by md5(cast("row" as varchar))
limit {most}
