-- The features that have a name, or that were made from the attribute of that name.
-- One row per feature.
select distinct feature
from {_catalog}
where {name} in (feature, source)
order by all
