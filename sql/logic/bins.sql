-- The ranges in which a number is a fact: one for each of a few values, and otherwise its quintiles.
-- One row per range, which reaches from its `low` to the next one's.
with ranked as (
    select
        cells.feature, cells.value,
        dense_rank() over ordered as step,
        floor(5 * (rank() over ordered - 1) / count(*) over (partition by cells.serial)) as quintile
    from {named_cells} as cells
    join {catalog} as catalog on catalog.serial = cells.serial
    where catalog.is_number
    window ordered as (partition by cells.serial order by cells.value)
)
select
    feature as whole,
    feature || case
        when min(value) = max(value) then ' = '
        else ' from ' || cast(cast(min(value) as double) as varchar) || ' to '
    end || cast(cast(max(value) as double) as varchar) as feature,
    min(value) as low
from (select *, max(step) over (partition by feature) as steps from ranked) as counted
group by counted.feature, case when steps <= 10 then step else quintile end
order by all
