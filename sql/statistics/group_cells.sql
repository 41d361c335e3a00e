-- Counts of known rows by class and by their group along a direct group path.
-- One row per (path, value, label) that is not empty.
select members.path, null as feature, members.entity as value, known.label, count(*) as count
from {memberships} as members
join {_known_classes} as known on known."row" = members."row"
where members.path in (select name from {_attributes} where direct)
group by members.path, members.entity, known.label
