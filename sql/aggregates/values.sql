-- One column of a path's last table in long form, under the key by which the path arrives.
-- One row per row of that table, or per item or token in it.
select
    {id} as id,
    {time} as moment,
    {attribute} as attribute,
    cast({category} as varchar) as category,
    cast({number} as double) as number
from {table}
