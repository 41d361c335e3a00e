-- The target table under its row ids, without the target column. Every path starts here.
-- One row per target row.
select {columns}
from {table}
