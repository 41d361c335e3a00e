-- The outcome of each row in each window.
-- One row per (row, window that has an event of it).
select {id} as id, {window} as window_number, {values}
from (
    select events.id as {id}, events.window_number as {window}{columns}
    from ({events}) as events
    semi join {wanted} as wanted on wanted.id = events.id{same_window}
) as events
group by {id}, {window}
