-- The numbers of a vector column, in the form of values.sql. A number's category is its place, counted from 1.
-- One row per number.
select id, moment, {attribute} as attribute, cast(place as varchar) as category, number
from (
    select id, moment, place, list_extract(numbers, place) as number
    from (select {id} as id, {time} as moment, {numbers} as numbers from {table}) as lists
    cross join {places} as places (place)
    where array_length(numbers) > 0
) as components
where isfinite(number)
