-- Some of the different pairs of values of two columns, the same whatever the order of the rows.
-- One row per pair.
select a, b
from (select distinct {first} as a, {second} as b from {table}) as pairs
where a is not null and b is not null
order by sin(a * 12345.678 + b * 98765.432), a, b
limit {most}
