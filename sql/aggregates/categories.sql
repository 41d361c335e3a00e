-- The kept features that name a category, with the attribute that each was made from and how many rows have it.
-- One row per feature.
select path, feature, source, support
from {_catalog}
where kept and category is not null
