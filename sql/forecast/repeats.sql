-- How many rows have events, how many have them at several times, and for how many days in all they could have had a second.
-- One row.
select count(*) as with_events, count(*) filter (where latest > earliest) as with_several, sum({end} - earliest) as days_after
from (
    select id, min(moment) as earliest, max(moment) as latest
    from ({events}) as events
    where id is not null and moment < {end}
    group by id
) as by_row
