-- The names of the Exists features, whether they are kept or not.
-- One row per (attribute, category).
select attribute, category, feature
from {_catalog}
where aggregate = 'exists'
order by serial
