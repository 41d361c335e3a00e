-- How many values of a column of decimals or huge integers a BIGINT cannot hold, and how many a double would round.
-- One row.
select
    count(*) filter (where {value} <> floor({value}) or abs(cast({value} as double)) > 9.2e18) as inexact,
    count(*) filter (where length(trim(regexp_replace(cast({value} as varchar), '[^0-9]', '', 'g'), '0')) > 15) as long
from {table}
