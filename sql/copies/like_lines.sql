-- Of the ids whose first and last row differ in a value: the share whose rows follow one another in the table, and the
-- share whose change is not offset by one the other way.
-- One row.
with changes as (
    select
        arg_min(value, place) as first_value,
        arg_max(value, place) as last_value,
        case when max(place) - min(place) < count(*) then 1 else 0 end as adjacent
    from (select {id} as id, {value} as value, row_number() over () as place from {table}) as placed
    where id is not null
    group by id
),
pairs as (
    select
        count(*) as ids,
        sum(adjacent) as adjacent,
        abs(sum(case when first_value < last_value then 1 else -1 end)) as one_way
    from changes
    where first_value <> last_value
    group by least(first_value, last_value), greatest(first_value, last_value)
)
select coalesce(sum(adjacent) / sum(ids), 0) as adjacent, coalesce(sum(one_way) / sum(ids), 0) as one_way from pairs
