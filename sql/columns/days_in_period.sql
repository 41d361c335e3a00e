-- How the numbers of a column, read as days, lie to the period of a database's other dates.
-- One row.
select
    count(*) as filled,
    count(*) filter (where days between {earliest} and {latest}) as around,
    count(*) filter (where days >= {first}) as reaching
from (select {days} as days from {table}) as dates
where days is not null
