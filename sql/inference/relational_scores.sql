-- One round of collective inference: content scores, plus the neighbors' aggregates (Count, Mode, Exists or
-- proportion) times their coefficients.
-- `held` is the class that the row showed its neighbors.
-- One row per row without a label.
with around as (
    select relation, position, class, cast({aggregate} as double) as value
    from ({totals}) as totals
    where c0 > {nothing}
)
select position, max(held) as held, {sums}
from (
    select position, cast(null as integer) as held, {columns} from {content}
    union all
    select position, class, {zeros} from {guesses}
    union all
    select around.position, null, {products}
    from around
    join {coefficients} as coefficients on coefficients.relation = around.relation and coefficients.class = around.class
) as terms
group by position
