-- The sums from which the features of plans are made.
-- One row per (link, window, time of entry).
select link, window_number, entered, sum(weight) as weight, {sums}
from ({placed}) as placed
group by link, window_number, entered
