-- The events of the pairs, in order. Those of one pair at one time, such as two lines of an invoice, are one.
-- One row per (row, item, time) before the cutoff.
select "first", "second", moment, cast({occasion} as integer) as occasion{amounts}
from ({pairs}) as pairs
where moment < {cutoff}
group by "first", "second", moment
order by "first", "second", moment
