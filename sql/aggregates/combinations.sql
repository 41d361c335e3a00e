-- The differences, distances, products and ratios that `auto` and `stacked` pick from. A sum over no rows is 0.
-- One row per (row, combination) that has a value.
with cells as (
    select place."row", operands.feature, coalesce(named.value, case when operands.is_sum then 0 end) as value
    from {_index} as place
    cross join {operands} as operands (feature, is_sum)
    left join {_named_cells} as named on named."row" = place."row" and named.feature = operands.feature
),
paired as (
    select a."row", candidates.feature, candidates.kind, a.value as a, b.value as b, c.value as c, d.value as d
    from {candidates} as candidates (feature, kind, a, b, c, d)
    join cells as a on a.feature = candidates.a
    join cells as b on b.feature = candidates.b and b."row" = a."row"
    left join cells as c on c.feature = candidates.c and c."row" = a."row"
    left join cells as d on d.feature = candidates.d and d."row" = a."row"
)
select "row", feature, value
from (select "row", feature, case kind {formulas} end as value from paired) as combined
where isfinite(value)
