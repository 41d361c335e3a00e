-- The target table with its known labels put back, for people to read. No feature is made from it.
-- One row per target row.
select {columns}
from {_rows} as own
left join {known} as known on known."row" = own.{id}
