-- The years that a column's dates span.
-- One row.
select min(year(moment)) as first_year, max(year(moment)) as last_year
from (select {moment} as moment from {table}) as dates
