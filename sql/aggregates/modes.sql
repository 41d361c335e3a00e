-- Mode: the most common category that a row reaches. The first in sort order wins a tie, where mode() would vary.
-- One row per (row, attribute).
select "row", attribute, category
from ({many}) as counts
where category is not null
qualify row_number() over (partition by "row", attribute order by n desc, category) = 1
