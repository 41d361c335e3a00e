-- The cells of some contingency tables, each named by its feature or else by its path.
-- One row per (path, feature, value, label).
select path, feature, value, label, count
from {cells}
where coalesce(cast(feature as varchar), path) in ({names})
order by all
