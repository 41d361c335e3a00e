-- How many rows have each category, and how many of them are to be predicted.
-- One row per feature that says that a row has a category.
select catalog.path, catalog.feature, catalog.source, catalog.support, coalesce(asked.size, 0) as asked
from {_catalog} as catalog
left join (
    select cells.attribute, cells.aggregate, cells.category, count(*) as size
    from ({cells}) as cells
    anti join {known} as known on known."row" = cells."row"
    where cells.aggregate in ('equals', 'exists')
    group by cells.attribute, cells.aggregate, cells.category
) as asked on asked.attribute = catalog.attribute and asked.aggregate = catalog.aggregate and asked.category = catalog.category
where catalog.kept and catalog.aggregate in ('equals', 'exists')
