-- A linear model's class scores from content. A number is squeezed and a count damped, as the learner had them.
-- The intercepts stand for a row without any cell, so a cell counts by how far it is from that.
-- One row per target row.
with inputs as (
    select
        cells."row", (cells.value - coefficients.center) / coefficients.spread as z,
        coefficients.is_number, coefficients.absent, {columns}
    from {_cells} as cells
    join {coefficients} as coefficients
        on coefficients.attribute = cells.attribute
        and coefficients.aggregate = cells.aggregate
        and coefficients.category is not distinct from cells.category
),
scaled as (
    select
        "row", {columns},
        case
            when not is_number then ln(1 + z) / ln(2)
            when abs(z) > 1e100 then sign(z) * least(ln(abs(z)) + ln(2), 700)
            else sign(z) * ln(abs(z) + sqrt(z * z + 1))
        end - absent as input
    from inputs
)
select place.position, {scores}
from {_index} as place
left join (select "row", {sums} from scaled group by "row") as sums on sums."row" = place."row"
