-- The rows of a file or sheet in which any cell holds something, under the names of their columns.
-- One row per such row.
select {columns}
from {table}
where coalesce({cells}) is not null
