-- The memberships of the rows of a sample, by their places in it, with each attribute's entities numbered.
-- One row per (attribute, position, entity).
select members.attribute, sample.position,
    cast(dense_rank() over (partition by members.attribute order by members.entity) - 1 as integer) as entity
from {members} as members
join {sample} as sample on sample.origin = members.position
