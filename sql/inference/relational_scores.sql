-- One round of collective inference: content scores, plus the neighbors' aggregates times their coefficients.
-- `held` is the class that the row showed its neighbors.
-- One row per row without a label.
select position, max(held) as held, {sums}
from (
    select position, cast(null as integer) as held, {columns} from {content}
    union all
    select position, class, {zeros} from {guesses}
    union all
    select around.position, null, {products}
    from ({aggregated}) as around
    join {coefficients} as coefficients on coefficients.relation = around.relation and coefficients.class = around.class
) as terms
group by position
