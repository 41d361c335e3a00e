-- The mean weight of a row's neighbors, over the rows that have any.
-- One row.
select avg(degree) as degree
from (
    select sum(c0) as degree
    from ({totals}) as totals
    group by position
    having sum(c0) > {nothing}
) as degrees
