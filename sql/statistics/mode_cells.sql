-- Counts of known rows by class and by the Mode of their known neighbors.
-- One row per (path, value, label) that is not empty.
select modes.path, null as feature, modes.label as value, known.label, count(*) as count
from ({neighbor_mode}) as modes
join {_known_classes} as known on known."row" = modes."row"
group by modes.path, modes.label, known.label
