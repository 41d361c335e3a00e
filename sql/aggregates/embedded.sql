-- The numbers of a text column's embeddings, in the form of values.sql.
-- One row per number.
select id, moment, {attribute} as attribute, cast(place as varchar) as category, cast(number as double) as number
from (select {id} as id, {time} as moment, {text} as text from {table}) as cells
join {_embedded} as embedded on embedded.text = cells.text
join {_embeddings} as embeddings on embeddings.serial = embedded.serial
