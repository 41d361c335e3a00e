-- The class scores of a seeded sample of the rows.
-- One row per sampled row, in key order.
select {columns}
from {scores}
where {draw} < {rate}
order by position
