-- How many rows have each category, and how many of them are to be predicted.
-- One row per feature that says that a row has a category.
select catalog.path, catalog.feature, catalog.source, catalog.support, coalesce(asked.size, 0) as asked
from {_catalog} as catalog
left join (
    select cells.serial, count(*) as size
    from {_named_cells} as cells
    anti join {known} as known on known."row" = cells."row"
    group by cells.serial
) as asked on asked.serial = catalog.serial
where catalog.kept and catalog.aggregate in ('equals', 'exists')
