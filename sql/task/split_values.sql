-- The place of each row's value in a column's order, for splitting by it; 0 where it is blank.
-- One row per target row, in key order.
select case when own.value is null then 0 else dense_rank() over (order by own.value nulls last) end as place
from (select {id} as "row", {value} as value from {_rows}) as own
join {_index} as place on place."row" = own."row"
order by place.position
