-- How a later date of a table behaves at the end of the data. That end is the date's own, but for a few strays.
-- `usual_delay` is the median of the delays above zero, and the newest rows are those within it of the end.
-- One row.
with dated as (
    select moment, day
    from (select {time} as moment, {day} as day from {table} as own) as own
    where moment is not null
),
usual as (
    select
        quantile_cont(day, 0.999) as last_day,
        min(moment) as first_moment,
        quantile_cont(case when day > moment then day - moment end, 0.5) as usual_delay
    from dated
),
placed as (
    select
        *,
        ceil((last_day - moment) / usual_delay + 1e-9) as time_back,
        ceil((last_day - day) / usual_delay + 1e-9) as day_back,
        case when day - moment >= usual_delay then 1.0 when day is not null then 0.0 end as is_long
    from dated
    cross join usual
)
select
    max(usual_delay / nullif(last_day - first_moment, 0)) as share_of_history,
    avg(day - moment) as mean_delay,
    avg(is_long) as delayed_share,
    count(*) filter (where time_back = 1) as newest,
    count(*) filter (where time_back <= 1 and (day is null or day > last_day + usual_delay / 10)) as pending,
    count(*) filter (where time_back between 2 and 5) / 4.0 as usual_by_time,
    count(*) filter (where day_back = 1) as newest_by_date,
    count(*) filter (where day_back between 2 and 5) / 4.0 as usual_by_date
from placed
