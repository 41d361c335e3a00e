-- One round of relaxation labeling: a step from a row's beliefs towards the weighted mean of its neighbors'.
-- One row per row without a label.
with votes as (
    select totals.position, {sums}
    from ({totals}) as totals
    join {weights} as weights (relation, weight) on weights.relation = totals.relation
    group by totals.position
),
moves as (
    select beliefs.*, {moves}
    from (select position, {columns} from {beliefs}) as beliefs
    left join (select votes.*, {whole} as whole from votes) as votes
        on votes.position = beliefs.position and votes.whole > 0
)
select position, {moved}, greatest({sizes}) as change
from moves
