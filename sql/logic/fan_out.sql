-- How many facts a join on some of their arguments meets: the size of the group that a random fact is in.
-- Unlike the mean size of a group, this does not overlook one huge group.
-- One row.
with sizes as (
    select count(*) as n
    from ({facts}) as facts
    where {constants}
    group by {joined}
)
select coalesce(sum(cast(n as double) * n) / nullif(sum(n), 0), 0) as fan_out
from sizes
