-- The keys of the rows to predict, in key order.
-- One row per target row without a label.
select {keys}
from (select {id} as "row", {values} from {table}) as own
join {index} as place on place."row" = own."row"
where own."row" not in (select "row" from {known})
order by place.position
