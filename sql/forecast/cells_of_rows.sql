-- The cells of plans that are for some rows.
-- One row per such cell.
select *
from {cells} as cells
where link in (select {link} from {facts} where place in (select place from {wanted}))
