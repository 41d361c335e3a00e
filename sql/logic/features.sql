-- The view `features` as facts. A number becomes its range; a category's count adds nothing.
-- One row per (row, feature).
with bins as (
    select whole, feature, low, lag(low) over ordered is null as lowest, lead(low) over ordered as next_low
    from {bins} as bins (whole, feature, low)
    window ordered as (partition by whole order by low)
)
select cells."row", bins.feature, bins.whole
from {named_cells} as cells
join {catalog} as catalog on catalog.serial = cells.serial
join bins on bins.whole = cells.feature
where catalog.is_number and (bins.lowest or cells.value >= bins.low) and coalesce(cells.value < bins.next_low, true)
union all
select cells."row", cells.feature, cells.feature
from {named_cells} as cells
join {catalog} as catalog on catalog.serial = cells.serial
where not catalog.is_number and catalog.aggregate <> 'count'
