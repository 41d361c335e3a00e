-- The known labels around each row. Through an entity they are its totals less the row's own, so no pair is listed;
-- with a time, its totals before the row's. A neighbor counts once for each entity that it shares.
-- One row per (path, row, label).
with members as (
    select
        memberships.path, memberships."row", memberships.entity, memberships.weight, known.label,
        case when {timed} then place.moment else 0 end as moment
    from {memberships} as memberships
    join {_index} as place on place."row" = memberships."row"
    left join {_known_classes} as known on known."row" = memberships."row"
),
labels as (
    select distinct path, entity, label from members where label is not null
),
at_moment as (
    select
        members.path, members.entity, members.moment, labels.label,
        count(*) filter (where members.label = labels.label) as neighbors,
        coalesce(sum(members.weight) filter (where members.label = labels.label), 0) as weight
    from members
    join labels on labels.path = members.path and labels.entity = members.entity
    where members.moment is not null
    group by members.path, members.entity, members.moment, labels.label
),
visible as (
    select
        path, entity, moment, label,
        sum(neighbors) over so_far - case when {timed} then neighbors else 0 end as neighbors,
        sum(weight) over so_far - case when {timed} then weight else 0 end as weight
    from at_moment
    window so_far as (partition by path, entity, label order by moment)
),
around as (
    select links.path, links.source as "row", known.label, 1 as neighbors, links.weight
    from {links} as links
    join {_known_classes} as known on known."row" = links.target
    union all
    select
        members.path, members."row", visible.label,
        visible.neighbors - case when not {timed} and members.label = visible.label then 1 else 0 end,
        members.weight
            * (visible.weight - case when not {timed} and members.label = visible.label then members.weight else 0 end)
    from members
    join visible on visible.path = members.path and visible.entity = members.entity and visible.moment = members.moment
)
select path, "row", label, cast(sum(neighbors) as bigint) as neighbors, sum(weight) as weight
from around
group by path, "row", label
having sum(neighbors) > 0
