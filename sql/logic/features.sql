-- The view `features` as facts. A number with many values is cut at its quintiles; a category's count adds nothing.
-- One row per (row, feature).
with ranked as (
    select
        cells."row", cells.feature, cells.value,
        dense_rank() over ordered as step,
        floor(5 * (rank() over ordered - 1) / count(*) over (partition by cells.serial)) as quintile
    from {named_cells} as cells
    join {catalog} as catalog on catalog.serial = cells.serial
    where catalog.is_number
    window ordered as (partition by cells.serial order by cells.value)
),
binned as (
    select "row", feature, min(value) over bin as low, max(value) over bin as high
    from (select *, max(step) over (partition by feature) as steps from ranked) as counted
    window bin as (partition by feature, case when steps <= 10 then step else quintile end)
)
select
    "row",
    feature || case when low = high then ' = ' else ' from ' || cast(low as varchar) || ' to ' end
        || cast(high as varchar) as feature,
    feature as whole
from binned
union all
select cells."row", cells.feature, cells.feature
from {named_cells} as cells
join {catalog} as catalog on catalog.serial = cells.serial
where not catalog.is_number and catalog.aggregate <> 'count'
