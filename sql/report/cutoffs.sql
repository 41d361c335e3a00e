-- How many examples a forecast has at each cutoff, and how many of them have a label.
-- One row per cutoff.
select {as_of}, count(*) as examples, count({label}) as labeled
from examples
group by {as_of}
order by {as_of}
