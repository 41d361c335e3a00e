-- How large the known numbers of a target are. Whole numbers are summed, which is exact.
-- One row.
select count(size), coalesce(sum(size), 0), coalesce(sum(size * size), 0)
from (select cast(round({steps} * ln(nullif(abs(label), 0))) as bigint) as size from {known}) as sized
