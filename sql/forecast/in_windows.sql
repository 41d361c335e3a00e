-- The events of each window. Each window is listed under the bins of time that it touches, to make this an equi-join.
-- One row per (event, window that holds it).
select events.*, windows.number as window_number
from ({events}) as events
join {windows} as windows (number, bin, opens, closes)
    on windows.bin = floor(events.moment / {bin}) and events.moment >= windows.opens and events.moment < windows.closes
