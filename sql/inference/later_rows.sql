-- The rows that a fold of periods hides by a feature: a date or a number past its cut, or a later category.
-- One row per such row.
select place.position
from {_named_cells} as cells
join {_index} as place on place."row" = cells."row"
where cells.feature in ({features}) and {sign} * cells.value > {after}
