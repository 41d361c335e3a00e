-- Moves each value back to the latest moment at which a target row asks about its id. No row then sees other values
-- than before, and all that lie between two rows' moments can be summed up before anything is sorted.
-- One row per value.
with asked as ({asked}),
timeline as (
    select
        id, moment, is_event,
        max(asking) over (partition by id order by moment, is_event rows unbounded preceding) as latest_asking
    from (
        select id, moment, 0 as is_event, moment as asking from asked where moment is not null
        union all
        select distinct id, moment, 1, cast(null as double)
        from (select {id} as id, {time} as moment from {table}) as events
        where moment is not null
    ) as moments
)
select cells.id, events.latest_asking as moment, cells.attribute, cells.category, cells.number
from ({values}) as cells
left join (select * from timeline where is_event = 1) as events on events.id = cells.id and events.moment = cells.moment
