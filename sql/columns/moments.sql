-- Whether a date column has times of day, and the latest of its dates that are not spelled as ISO dates.
-- One row.
select
    coalesce(bool_or(moment <> date_trunc('day', moment)), false) as timed,
    max((year(moment), value)) filter (where moment is not null and not regexp_matches(value, '^\d{4}-\d')) as latest
from (select {value} as value, {moment} as moment from {table})
