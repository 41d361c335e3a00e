-- How varied the numbers of a text column are, and how many of its other cells look like codes and not like remarks.
-- One row.
select
    count(distinct number) as numbers,
    count(*) filter (where number is null and regexp_full_match(value, {code})) as codes,
    count(*) filter (where number is null and not regexp_matches(value, '\p{Ll}{3}|[<>~≤≥]')) as symbols
from (select {value} as value, {number} as number from {table}) as cells
where value is not null and lower(value) not in ({markers})
