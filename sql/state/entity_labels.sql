-- The rows that share a small entity with a sampled row of today or from before, each with its time and any label.
-- `sampled` is a row's position in the sample, or -1. Entities are numbered within their path.
-- One row per (path, entity, row).
with members as (
    select
        member.path, member.entity, place.position, place.moment,
        case when sample.moment >= {before_starts} then sample.position end as sampled
    from {memberships} as member
    join {_index} as place on place."row" = member."row"
    left join {_state_sample} as sample on sample."row" = member."row"
    where place.moment is not null
),
entities as (
    select path, entity, row_number() over (partition by path order by entity) as number
    from members
    group by path, entity
    having count(sampled) > 0 and count(*) <= {most_rows}
)
select
    members.path, entities.number as entity, members.moment, coalesce(members.sampled, -1) as sampled,
    coalesce(known.class, {hidden}) as class, coalesce(known.value, 0) as value
from members
join entities on entities.path = members.path and entities.entity = members.entity
left join ({known}) as known on known.position = members.position
order by members.path, entities.number, members.moment, members.position
