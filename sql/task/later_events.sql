-- How many rows have events along a path, and how many of them have one after a date of their own.
-- One row per (own date, path's date, whether the rows are to be predicted).
select
    own.attribute as own, events.attribute as events, known."row" is null as is_asked,
    count(*) as size, sum(case when events.high > own.day then 1 else 0 end) as with_later
from ({days}) as own
join {_many} as events on events."row" = own."row" and events.form = 'date' and events.high is not null
left join {known} as known on known."row" = own."row"
where own.day is not null
group by own.attribute, events.attribute, known."row" is null
