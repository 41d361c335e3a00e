-- What the methods learn from: each row's content, and the known labels around it.
-- One row per (row, input).
select "row", feature as input, value from features
union all
select "row", path || ' = ' || label, weight from neighbor_count
