-- The cells of plans that are for some row, with the number of their link.
-- One row per such cell.
select links.number as link, cells.* exclude (link)
from ({cells}) as cells
join (select distinct {link} as link, {number} as number from {facts}) as links on links.link = cells.link
