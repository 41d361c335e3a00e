-- The range of a target's numbers, and any of its text that is neither a number nor a mark for a missing one.
-- One row.
with read as (
    select {value} as value, case when {counts} then {text} end as written from {rows}
)
select
    count(value) as known, min(value) as low, max(value) as high,
    count(case when value is null then written end) as unread,
    min(case when value is null then written end) as example
from read
