-- The known labels by position and class number.
-- One row per labeled target row.
select place.position, cast(classes.class as integer) as class
from {known} as known
join {_index} as place on place."row" = known."row"
join (select label, row_number() over (order by value, label) - 1 as class from {_classes}) as classes
    on classes.label = known.label
