-- The offsets from UTC that a column of times is written with, in seconds, and when each is first and last seen.
-- One row per (day, offset).
select local - second as seconds_ahead, min(second) as first, max(second) as last
from (select epoch({moment}) as second, epoch({local}) as local from {table} where {text} is not null) as times
where abs(local - second) < 86400 and second between 0 and 4e9
group by floor(second / 86400), local - second
order by 2, 1
