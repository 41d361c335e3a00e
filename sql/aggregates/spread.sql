-- One path's aggregates as columns.
-- One row per target row that the path reaches.
select summary."row", {columns}
from {summary} as summary
left join ({modes}) as modes
    on modes."row" = summary."row" and modes.attribute = summary.attribute and modes.category = summary.category
group by summary."row"
