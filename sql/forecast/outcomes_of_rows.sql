-- The outcomes of some rows, as numbers.
-- One row per (wanted row, window that has an event of it).
select cast(wanted.line as integer) as line, window_number, {number} as number
from {outcomes} as outcomes
join {wanted} as wanted on wanted.place = outcomes.place
