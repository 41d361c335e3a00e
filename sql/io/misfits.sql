-- A text value that does not fit the type that its column declares. A cast alone would round 1.6 to an integer.
-- At most one row.
select {column}
from {table}
where {column} is not null
  and (
      try_cast({column} as {type}) is null
      or (typeof(try_cast({column} as {type})) = 'BIGINT' and not regexp_full_match({column}, '-?\d+'))
  )
limit 1
