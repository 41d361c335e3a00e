-- The labels that at least one known neighbor of a row has.
-- One row per (path, row, label).
select path, "row", label
from {neighbor_count}
