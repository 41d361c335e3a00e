-- The fields of the objects at one place in the records, in the order in which they are written.
-- One row per field. It is an object if it is one wherever it has a value.
select field, bool_or(kind = 'OBJECT') and bool_and(kind in ('OBJECT', 'NULL')) as is_object
from (
    select
        unnest(json_keys(object)) as field,
        unnest(json_type(object, '$.*')) as kind,
        generate_subscripts(json_keys(object), 1) as place
    from (select json_extract(record, {pointer}) as object from {records}) as objects
    where json_type(object) = 'OBJECT'
) as fields
group by field
order by min(place), field
limit {most}
