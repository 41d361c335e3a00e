-- How much of each sampled column each unique column holds: as it is spelled, and loosely. Each integer is also looked
-- up as the next one, since a key that holds those too would hold any numbers of that range.
-- One row per (sampled column, unique column) that has a tenth of the values in common.
with samples as (
    select number, value, cells, case when regexp_full_match(value, '-?\d{1,18}') then try_cast(value as bigint) end as whole from {samples}
),
wanted as (
    select number, {loose} as loose, value, cells, whole, true as is_real from samples
    union all
    select number, cast(whole + 1 as varchar), null, 0, null, false from samples where whole is not null
),
found as (
    select
        wanted.number as child, keys.number as parent,
        count(*) filter (where wanted.value = keys.value) as exact,
        count(*) filter (where is_real) as found,
        sum(wanted.cells) as cells,
        min(whole) as low, max(whole) as high,
        count(*) filter (where not is_real) as by_chance,
        max(length(wanted.value)) as longest
    from (select number, value, {loose} as loose from ({keys}) as keys) as keys
    join wanted on wanted.loose = keys.loose
    group by wanted.number, keys.number
)
select
    child, parent, totals.size, exact, found, found.cells / totals.cells,
    cast(coalesce(low, 0) as double), cast(coalesce(high, 0) as double), by_chance, longest
from found
join (select number, count(*) as size, sum(cells) as cells from samples group by number) as totals on totals.number = child
where found * 10 >= totals.size
