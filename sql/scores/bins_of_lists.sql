-- The listed items whose window has ended, by tenths of their probability.
-- One row per (run, tenth).
select run, avg(probability) as probability, avg(label::int) as right, count(*) as size
from {joined}
where is_due
group by run, least(floor(probability * 10), 9)
order by 1, 2
