-- What a row gets from its entities: their running totals from strictly before its own time.
-- One row per (membership, class).
with given as (
    select members.relation, members.entity, members.moment, state.class, {passed}
    from ({members}) as members
    join {state} as state on state.position = members.position
),
asking as (
    select members.* from ({members}) as members semi join {rows} as wanted on wanted.position = members.position
),
timeline as (
    select relation, entity, class, moment, 1 as is_event, {sums} from given group by relation, entity, class, moment
    union all
    select times.relation, times.entity, classes.class, times.moment, 0, {zeros}
    from (select distinct relation, entity, moment from asking) as times
    join (select distinct relation, entity, class from given) as classes
        on classes.relation = times.relation and classes.entity = times.entity
),
totals as (
    select relation, entity, class, moment, is_event, {running}
    from timeline
    window so_far as (partition by relation, entity, class order by moment, is_event rows unbounded preceding)
)
select members.relation, members.position, totals.class, {received}
from asking as members
join totals on totals.relation = members.relation and totals.entity = members.entity and totals.moment = members.moment
where totals.is_event = 0
