-- Moran's I of the known numbers along each path, where each linked pair of known rows weighs the same.
-- A pair counts once for each entity that it shares, and with a time only if one row is earlier. No such pair is listed.
-- One row per path that links known rows.
with centered as (
    select known."row", place.moment, known.label - (select avg(label) from {known}) as z
    from {known} as known
    join {_index} as place on place."row" = known."row"
),
parts as (
    select members.path, members.entity, count(*) as size, sum(centered.z) as total
    from {memberships} as members
    join centered on centered."row" = members."row"
    where not {timed} or centered.moment is not null
    group by members.path, members.entity,
        case when {timed} then cast(centered.moment as varchar) else cast(centered."row" as varchar) end
),
products as (
    select path, sum(total) * sum(total) - sum(total * total) as product, sum(size) * sum(size) - sum(size * size) as pairs
    from parts
    group by path, entity
    union all
    select links.path, sum(near.z * far.z), count(*)
    from {links} as links
    join centered as near on near."row" = links.source
    join centered as far on far."row" = links.target
    group by links.path
)
select path, sum(product) / sum(pairs) / (select avg(z * z) from centered) as morans_i
from products
group by path
having sum(pairs) > 0
