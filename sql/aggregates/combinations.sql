-- The differences, distances, products and ratios that `auto` and `stacked` pick from.
-- One row per (row, combination) that has a value.
select "row", cell.feature, cell.value
from (
    select "row", unnest([{cells}]) as cell
    from (select "row", {operands} from {_named_cells} group by "row") as operands
) as cells
where isfinite(cell.value)
