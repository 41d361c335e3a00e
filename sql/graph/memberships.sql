-- Which entities and groups each row belongs to. The pairs that share one are never listed.
-- One row per (path, row, entity).
select
    attributes.name as path,
    member."row",
    member.category as entity,
    case when attributes.weighted then cast(member.total as double) * attributes.unit else 1 end as weight
from (
    select "row", attribute, category, null as total from {_single}
    union all
    select "row", attribute, category, total from {_many}
) as member
join {_attributes} as attributes on attributes.attribute = member.attribute
where attributes.links and member.category is not null and (not attributes.weighted or member.total > 0)
