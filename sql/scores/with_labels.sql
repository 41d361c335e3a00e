-- Past predictions of a table's own rows, with the labels that those have now.
-- One row per prediction.
select
    past.*, own.key_0 is not null as is_found, coalesce(own.is_due, own.key_0 is null) as is_due,
    case when own.is_due then own.label end as label, own.origin
from {past} as past
left join ({rows}) as own on {on}
