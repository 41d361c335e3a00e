-- The memberships of the relations that are followed, under those relations' numbers.
-- One row per (relation, entity, position).
select followed.relation, members.entity, members.position, members.moment, {weight} as weight, followed.unit
from {members} as members
join {followed} as followed (attribute, relation, unit) on followed.attribute = members.attribute
