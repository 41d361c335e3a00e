-- Cells of the view `features` by position and feature number.
-- One row per (row, feature).
select place.position, cells.serial, cells.value
from {named_cells} as cells
join {index} as place on place."row" = cells."row"
