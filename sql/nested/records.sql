-- The records in a column of JSON lists, each with the number of the row that holds it.
-- One row per record.
select parent, record
from (select {number} as parent, unnest(json_extract({cell}, '$[*]')) as record from {table}) as items
where json_type(record) = 'OBJECT'
