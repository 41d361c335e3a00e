-- The columns of a path's last table in long form, under the key by which the path arrives. One scan serves them all:
-- a UNION with a branch for each would take time quadratic in the table's width.
-- One row per (row of that table, attribute).
select id, moment, cell.attribute, cell.category, cell.number
from (select {id} as id, {time} as moment, unnest([{cells}]) as cell from {table}) as cells
