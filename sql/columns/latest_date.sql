-- The year and the text of the latest date of a column, among those that are not spelled as ISO dates.
-- At most one row.
select year(moment) as latest_year, value
from (select {value} as value, {moment} as moment from {table}) as dates
where moment is not null and not regexp_matches(value, '^\d{4}-\d')
order by latest_year desc, value desc
limit 1
