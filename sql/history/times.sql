-- The first and the last time of the target rows, and how many different times they have.
-- One row.
select min(moment) as "first", max(moment) as "last", count(distinct moment) as moments
from (select {time} as moment from {table}) as timed
