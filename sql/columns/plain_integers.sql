-- Whether a text column holds nothing but integers in their one plain spelling, as most key columns do.
-- One row. Text from ':' on starts with no digit, and a cast that fails is slow.
select
    count(raw) as cells,
    coalesce(bool_and(case when raw >= ':' then false else coalesce(cast(try_cast(raw as bigint) as varchar) = raw, false) end), true) as plain
from (select {column} as raw from {table})
where raw is not null
