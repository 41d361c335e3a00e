-- The last step back along a path with times: each target row gets the running totals from strictly before its own.
-- One row per (row, attribute, category).
with far as ({far}),
near as (select {id} as "row", {onward} as onward, {time} as moment from {_rows}),
timeline as (
    select id, coalesce(moment, cast('-inf' as double)) as moment, 1 as is_event, attribute, category, n, total, low, high
    from far
    union all
    select asking.onward, asking.moment, 0, cells.attribute, cells.category, null, null, null, null
    from (select distinct onward, moment from near where moment is not null) as asking
    join (select distinct id, attribute, category from far) as cells on cells.id = asking.onward
),
running as (
    select
        id, moment, is_event, attribute, category,
        sum(n) over so_far as n, sum(total) over so_far as total, min(low) over so_far as low, max(high) over so_far as high
    from timeline
    window so_far as (partition by id, attribute, category order by moment, is_event rows unbounded preceding)
)
select near."row", running.attribute, running.category, running.n, running.total, running.low, running.high
from near
join running on running.id = near.onward and running.moment = near.moment
where running.is_event = 0 and running.n > 0
