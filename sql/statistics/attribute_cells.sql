-- The features' cells, with the indicators of one single-valued category put back together as one table.
-- One row per (path, feature, value, label) that is not empty.
with marked as (
    select cells.*, catalog.source, coalesce(catalog.category, '(null)') as category,
        attributes.form = 'category' and not attributes.many and not attributes.flag as together
    from ({feature_cells}) as cells
    join {_catalog} as catalog on catalog.feature = cells.feature and catalog.path = cells.path
    join {_attributes} as attributes on attributes.attribute = catalog.attribute
)
select path, feature, value, label, count from marked where not together
union all
select path, source, category, label, count from marked where together and value = 'true'
