-- The features that are kept, in the order of the learners' columns.
-- One row per feature.
select is_number, serial, attribute, feature, path, source, aggregate, category, attribute < {own} as own
from {_catalog}
where kept
order by serial
