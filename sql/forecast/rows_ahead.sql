-- The rows in the stretch of time that follows the events, and the most that any earlier stretch of its length has.
-- One row.
select max(case when stretch = 0 then size end), max(case when stretch < 0 then size end)
from (
    select stretch, count(*) as size
    from (select floor(({day} - {end}) / {length}) as stretch from {table} as own) as own
    group by stretch
) as stretches
