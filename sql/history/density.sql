-- For the first few ids that have events: how many rows they have, how many different times, and how many they are.
-- One row.
with events as not materialized (select id, moment from ({events}) as events where id is not null and moment < {last})
select sum(size), count(*), count(distinct id)
from (
    select id, moment, count(*) as size
    from events
    where id in (select distinct id from events order by id limit {most})
    group by id, moment
) as moments
