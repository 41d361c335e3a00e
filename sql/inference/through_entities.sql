-- What a row gets from its entities: their totals, less its own part. No pair of members is listed.
-- Up to two rows per (membership, class).
with given as (
    select members.relation, members.entity, members.position, members.weight, members.unit, state.class, {passed}
    from ({members}) as members
    join {state} as state on state.position = members.position
),
totals as (
    select relation, entity, class, {sums} from given group by relation, entity, class
)
select members.relation, members.position, totals.class, {received}
from ({members}) as members
semi join {rows} as wanted on wanted.position = members.position
join totals on totals.relation = members.relation and totals.entity = members.entity
union all
select given.relation, given.position, given.class, {returned}
from given
semi join {rows} as wanted on wanted.position = given.position
