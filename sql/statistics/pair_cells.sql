-- Counts of linked pairs of known rows by a row's class and, as `value`, its neighbor's.
-- One row per (path, value, label) that is not empty.
select counts.path, null as feature, counts.label as value, known.label, cast(sum(counts.neighbors) as bigint) as count
from {neighbor_count} as counts
join {_known_classes} as known on known."row" = counts."row"
group by counts.path, counts.label, known.label
