-- The first and the last day of a table, and how many days have a row.
-- One row.
select min(day) as first_day, max(day) as last_day, count(distinct floor(day)) as days
from (select {day} as day from {table}) as dated
