-- How many different times, days and hours of the day a column has, and how many days it spans.
-- One row.
select
    count(*) as moments,
    count(distinct cast(moment as date)) as days,
    count(distinct hour(moment)) as hours,
    coalesce((epoch(max(moment)) - epoch(min(moment))) / 86400, 0) as span
from (select distinct cast({moment} as timestamp) as moment from {table}) as moments
where moment is not null
