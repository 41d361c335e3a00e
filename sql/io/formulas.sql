-- How many texts of a result's column a spreadsheet would run, and the first of them in sort order.
-- One row.
select count(*) as cells, min({text}) as example
from {result}
where regexp_matches({text}, {pattern})
