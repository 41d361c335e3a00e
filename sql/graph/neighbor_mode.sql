-- The known label with the most weight among a row's neighbors; the first class in sort order wins a tie.
-- One row per (path, row).
select counts.path, counts."row", counts.label
from {neighbor_count} as counts
join {_classes} as classes on classes.label = counts.label
qualify row_number() over (
    partition by counts.path, counts."row" order by round(counts.weight, 9) desc, classes.value, classes.label
) = 1
