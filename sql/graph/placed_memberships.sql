-- The view `memberships` by number. An entity with one member links nobody, nor does a row without a time.
-- One row per (path, row, entity).
with placed as (
    select attributes.attribute, place.position, memberships.entity, memberships.weight
    from {memberships} as memberships
    join {_attributes} as attributes on attributes.name = memberships.path and attributes.links
    join {_index} as place on place."row" = memberships."row"
    where not {timed} or place.moment is not null
),
shared as (
    select attribute, entity, cast(row_number() over (partition by attribute order by entity) - 1 as integer) as serial
    from placed
    group by attribute, entity
    having count(*) > 1
)
select placed.attribute, placed.position, shared.serial as entity, cast(placed.weight as double) as weight
from placed
join shared on shared.attribute = placed.attribute and shared.entity = placed.entity
