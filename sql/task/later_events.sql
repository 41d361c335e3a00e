-- How many rows have events along a path, and how many of them have one after a date of their own.
-- A row to predict whose date is blank counts as having one, so that a date which such rows lack is not their time.
-- One row per (own date, path's date, whether the rows are to be predicted).
select
    own.attribute as own, events.attribute as events, known."row" is null as is_asked,
    count(*) as size, sum(case when events.high <= own.day then 0 else 1 end) as with_later
from ({days}) as own
join {_many} as events on events."row" = own."row" and events.form = 'date' and events.high is not null
left join {known} as known on known."row" = own."row"
where own.day is not null or known."row" is null
group by own.attribute, events.attribute, known."row" is null
