-- Whether the first rows of a text column hold some numbers or dates, and no words.
-- One row.
with body as (select trim({column}) as value from {table} limit {rows})
select count(*) >= 2 and bool_and(regexp_full_match(value, {figure})) as only_figures
from body
where lower(value) not in ({markers})
