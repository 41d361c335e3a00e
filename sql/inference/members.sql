-- The view `memberships` by position. An entity with one member links nobody, nor does a row without a time.
-- One row per (attribute, entity, position).
with placed as (
    select attributes.attribute, memberships.entity, place.position, place.moment, memberships.weight
    from {memberships} as memberships
    join {_attributes} as attributes on attributes.name = memberships.path and attributes.links
    join {_index} as place on place."row" = memberships."row"
    where not {timed} or place.moment is not null
)
select placed.attribute, placed.entity, placed.position, placed.moment, cast(placed.weight as double) as weight
from placed
semi join (select attribute, entity from placed group by attribute, entity having count(*) > 1) as shared
    on shared.attribute = placed.attribute and shared.entity = placed.entity
