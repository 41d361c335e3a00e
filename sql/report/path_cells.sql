-- The linked pairs of known rows along one path.
-- One row per (neighbor's class, row's class).
select value as neighbor, label, count
from contingency
where path = {path} and feature is null
order by all
