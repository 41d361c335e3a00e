-- Whether a table's dates are evenly spaced, and the share of its links and dates that have the usual number of rows.
-- Each link counts from its first date to its last.
-- One row.
with cells as (
    select link, day, count(*) as size
    from (select {link} as link, {day} as day from {table} as own) as own
    where link is not null and day is not null
    group by link, day
),
gaps as (select day - lag(day) over (order by day) as gap from (select distinct day from cells) as days),
usual as (select quantile_cont(gap, 0.5) as usual_gap from gaps),
links as (select max(day) - min(day) as span from cells group by link),
alike as (select link, max(dates) as dates from (select link, count(*) as dates from cells group by link, size) as sizes group by link)
select
    usual_gap,
    (select avg(dates) from alike) as dates_per_link,
    (select avg(case when abs(gap / usual_gap - 1) <= 0.15 then 1.0 else 0.0 end) from gaps cross join usual where gap is not null)
        as regular_share,
    (select sum(dates) from alike) / (select sum(span / usual_gap + 1) from links cross join usual) as filled_share
from usual
