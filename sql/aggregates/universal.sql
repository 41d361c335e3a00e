-- The universal table: a row's own columns, and the aggregates of every indirect path.
-- One row per target row.
select {columns}
from {_labeled} as own
{joins}
