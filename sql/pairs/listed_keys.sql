-- The key of each listed item: that of its row, any cutoff, its rank, and that of the item.
-- One row per listed item.
select listed.position, {keys}
from {listed} as listed
join ({rows}) as of_row on of_row.position = listed."first"
join ({items}) as of_item on of_item.position = listed."second"
