-- The cells of the features that are kept, by position and feature number.
-- One row per (row, feature).
select place.position, catalog.serial, cells.value
from ({cells}) as cells
join {_catalog} as catalog
    on catalog.attribute = cells.attribute
    and catalog.aggregate = cells.aggregate
    and catalog.category is not distinct from cells.category
join {index} as place on place."row" = cells."row"
where catalog.kept
