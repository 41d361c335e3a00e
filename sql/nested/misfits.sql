-- A cell that is neither blank nor a JSON list of objects.
-- At most one row.
select cell
from (select {cell} as cell from {table}) as cells
where case
    when cell is null or cell = 'null' then false
    when not json_valid(cell) then true
    when json_type(cell) <> 'ARRAY' then true
    else len(list_filter(json_type(cell, '$[*]'), lambda kind: kind not in ('OBJECT', 'NULL'))) > 0
end
limit 1
