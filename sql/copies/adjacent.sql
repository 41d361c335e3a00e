-- Of the ids that repeat, the share whose rows follow one another in the table.
-- One row.
select avg(case when last_place - first_place < copies then 1.0 else 0.0 end) as share
from (
    select count(*) as copies, min(place) as first_place, max(place) as last_place
    from (select {id} as id, row_number() over () as place from {table}) as placed
    where id is not null
    group by id
) as ids
where copies > 1
