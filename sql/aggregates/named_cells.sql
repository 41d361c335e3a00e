-- The cells of the features that are kept, with their catalog entries.
-- One row per (row, feature).
select cells."row", catalog.path, catalog.feature, catalog.serial, cells.value
from {_cells} as cells
join {_catalog} as catalog
    on catalog.attribute = cells.attribute
    and catalog.aggregate = cells.aggregate
    and catalog.category is not distinct from cells.category
where catalog.kept
