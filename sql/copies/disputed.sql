-- The first id whose kept row lacks a value that one of its copies has in a column, or has another.
-- At most one row.
select id
from (select {id} as id, {value} as value, {rank} as rank from {ranked}) as cells
where id is not null
group by id
having count(distinct value) > count(case when rank = 1 then value end)
order by id
limit 1
