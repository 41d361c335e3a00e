-- Whether a text column holds some numbers or dates, and no words.
-- One row.
select count(*) >= 2 and bool_and(regexp_full_match(value, {figure})) as only_figures
from (select trim({column}) as value from {table})
where lower(value) not in ({markers})
