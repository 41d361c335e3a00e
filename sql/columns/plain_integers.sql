-- Whether a text column holds nothing but integers in their one plain spelling, as most key columns do.
-- One row.
select count(raw) as cells, coalesce(bool_and(coalesce(cast(try_cast(raw as bigint) as varchar) = raw, false)), true) as plain
from (select {column} as raw from {table})
where raw is not null
