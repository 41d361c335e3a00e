-- The target table's own single-valued columns.
-- One row per (row, attribute).
select id as "row", attribute, category, number
from ({values}) as own
