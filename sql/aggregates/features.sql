-- What the learners get as content. A missing indicator, count or sum is 0; any other missing number is unknown.
-- One row per (row, feature).
select "row", feature, value
from {_named_cells}
