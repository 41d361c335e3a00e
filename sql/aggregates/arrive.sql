-- The last step back along a path, to the target rows.
-- One row per (row, attribute, category).
select near."row", far.attribute, far.category, far.n, far.total, far.low, far.high
from (select {id} as "row", {onward} as onward from {_rows}) as near
join ({far}) as far on far.id = near.onward
