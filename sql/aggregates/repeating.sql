-- The counts of the categorical attributes in which some row reaches one category more than once, or did when a
-- model was fitted.
-- One row per (row, attribute, category).
select "row", attribute, category, n
from {many}
where form = 'category' and attribute in (select attribute from {many} where form = 'category' and (n > 1 or counted))
