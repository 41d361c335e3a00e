-- How many events each row has, and its size, which also counts its links and its content.
-- One row per position of the rows.
select position, sum(events) as events, sum(size) as size, {draw} as draw
from ({counted}) as counted
group by position
