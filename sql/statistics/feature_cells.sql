-- Counts of known rows by class and by the value of each feature. A number with many values is cut at its quintiles.
-- One row per (path, feature, value, label) that is not empty.
with sizes as (
    select label, count(*) as members from {_known_classes} group by label
),
present as (
    select cells.serial, cells.value, known.label, count(*) as members
    from {_named_cells} as cells
    join {_known_classes} as known on known."row" = cells."row"
    group by cells.serial, cells.value, known.label
),
absent as (
    select
        catalog.serial,
        case when catalog.aggregate in ('value', 'history', 'component', 'avg', 'min', 'max') then null else 0 end as value,
        sizes.label,
        sizes.members - coalesce(having_it.members, 0) as members
    from {_catalog} as catalog
    cross join sizes
    left join (select serial, label, sum(members) as members from present group by serial, label) as having_it
        on having_it.serial = catalog.serial and having_it.label = sizes.label
    where catalog.kept
),
placed as (
    select
        serial, value, label, members,
        max(step) over (partition by serial) as steps,
        floor(5 * below / sum(members) over (partition by serial, value is null)) as quintile
    from (
        select
            *,
            dense_rank() over (partition by serial, value is null order by value) as step,
            sum(members) over (partition by serial, value is null order by value)
                - sum(members) over (partition by serial, value) as below
        from (select * from present union all select * from absent where members > 0) as counted
    ) as ranked
),
binned as (
    select
        serial, label, members,
        min(value) over bin as low,
        max(value) over bin as high
    from placed
    window bin as (partition by serial, value is null, case when steps <= 10 then value else quintile end)
),
described as (
    select
        catalog.path, catalog.feature, binned.label, binned.members,
        case
            when catalog.aggregate in ('equals', 'null', 'exists', 'mode') then cast(low > 0 as varchar)
            when low is null then 'unknown'
            when low = high then cast(cast(low as double) as varchar)
            else cast(cast(low as double) as varchar) || ' to ' || cast(cast(high as double) as varchar)
        end as value
    from binned
    join {_catalog} as catalog on catalog.serial = binned.serial
)
select path, feature, value, label, cast(sum(members) as bigint) as count
from described
group by path, feature, value, label
