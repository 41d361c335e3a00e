-- What some columns hold, seen as text.
-- One row per column that has a value.
select
    number,
    avg(cast(contains(value, '|') as integer)) as with_bar,
    avg(cast(contains(value, ';') as integer)) as with_semicolon,
    avg(cast(contains(value, ',') as integer)) as with_comma,
    sum(cells) as filled,
    count(*) as "distinct",
    {variants} as case_variants,
    avg(case when contains(value, ' ') then len(string_split(value, ' ')) else 1 end) as words,
    avg(cast(value like '[%]' as integer)) as bracketed,
    count(whole) as integers,
    count(whole) filter (where value like '0_%') as padded,
    coalesce(min(whole), 0) as low,
    coalesce(max(whole), 0) as high,
    coalesce(sum(cells) filter (where case when strlen(value) < 10 then lower(value) in ({markers}) end), 0) as markers,
    coalesce(sum(cells) filter (where case when whole is null and (value < ':' or value like 'P%') then regexp_full_match(value, {duration}) end), 0) as durations,
    coalesce(sum(cells) filter (where case when whole is null and (value < ':' or left(value, 1) in ('[', chr(123))) then regexp_full_match(value, {vector}) end), 0) as vectors,
    avg(case when strlen(value) = length(value) then 0 when length(value) > 3 and regexp_matches(value, {unspaced}) then 1 else 0 end) as unspaced
from (
    select number, value, count(*) as cells,
        case when value >= ':' or right(value, 1) >= ':' then null when regexp_full_match(value, '-?\d{1,18}') then try_cast(value as bigint) end as whole
    from ({cells}) as cells
    where value is not null
    group by number, value
) as counted
group by number
