-- Whose events count for each row: those that a path reached in its last event before the row's time.
-- One row per (row, lead).
with far as (select distinct id, moment, v0 from ({far}) as far where v0 is not null),
near as ({near}),
timeline as (
    select
        id, moment, is_event,
        max(case when is_event = 1 then moment end)
            over (partition by id order by moment, is_event rows unbounded preceding) as latest
    from (select id, moment, 0 as is_event from near union select id, moment, 1 from far) as moments
)
select near."row", far.v0 as id, near.moment
from near
join timeline on timeline.id = near.id and timeline.moment = near.moment and timeline.is_event = 0
join far on far.id = timeline.id and far.moment = timeline.latest
