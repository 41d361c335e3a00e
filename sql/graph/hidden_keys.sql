-- The keys of the rows to predict.
-- One row per target row without a label.
select place.position, {keys}
from (select {id} as "row", {values} from {table}) as own
join {index} as place on place."row" = own."row"
anti join {known} as known on known."row" = own."row"
