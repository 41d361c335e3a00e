-- Some rows with line breaks in their cells, and with about as many separators as rows of those lines would have.
-- One row per such row, up to a limit, the longest first.
select {cells}
from (
    select *, length(relpipe_all) - length(replace(relpipe_all, chr(10), '')) as relpipe_breaks
    from (select *, concat_ws('', {cells}) as relpipe_all from {table}) as joined
    where contains(relpipe_all, chr(10))
) as broken
where length(relpipe_all) - length(replace(relpipe_all, {separator}, '')) >= 0.5 * relpipe_breaks * ({width} - 1)
order by relpipe_breaks desc, relpipe_all
limit {most}
