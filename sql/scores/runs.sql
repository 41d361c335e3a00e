-- The runs among some past predictions, with how many of their rows have each value that they need.
-- One row per run, the oldest first.
select
    as_of, run_at, model_id, count(*) as size, count(prediction) as with_prediction, count(as_of) as with_as_of,
    count(start) as with_start, count(run_at) as with_run_at, count(accepted) as with_accepted,
    count(flagged) as with_flagged, count(probability) as with_probability,
    count(case when abs({total} - 1) <= {rounding} then 1 end) as with_every_class
from ({past}) as past
group by as_of, run_at, model_id
order by as_of, run_at, model_id
