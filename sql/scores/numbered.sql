-- The past predictions of some runs, each with the number of its run.
-- One row per such prediction.
select past.*, runs.run
from ({past}) as past
join {runs} as runs (run, as_of, run_at, model_id)
    on cast(runs.as_of as timestamp) is not distinct from past.as_of
    and cast(runs.run_at as timestamp) is not distinct from past.run_at
    and cast(runs.model_id as varchar) is not distinct from past.model_id
