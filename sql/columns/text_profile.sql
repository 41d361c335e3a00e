-- What a column holds, seen as text.
-- One row.
select
    coalesce(sum(cells), 0) as filled,
    count(*) as "distinct",
    count(*) - count(distinct lower(value)) as case_variants,
    coalesce(avg(len(string_split(value, ' '))), 0) as words,
    coalesce(avg(cast(value like '[%]' as integer)), 0) as bracketed,
    coalesce(avg(cast(contains(value, '|') as integer)), 0) as with_bar,
    coalesce(avg(cast(contains(value, ';') as integer)), 0) as with_semicolon,
    coalesce(avg(cast(contains(value, ',') as integer)), 0) as with_comma,
    count(number) as integers,
    count(number) filter (where value like '0_%') as padded,
    coalesce(min(number), 0) as low,
    coalesce(max(number), 0) as high
from (
    select value, count(*) as cells, case when value ~ '-?\d{1,18}' then try_cast(value as bigint) end as number
    from (select cast({column} as varchar) as value from {table})
    where value is not null
    group by value
)
