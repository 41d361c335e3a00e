-- The log loss of past predictions, with its standard error. A class that was never offered has no probability.
-- One row per run that has a label.
select run, avg(loss) as score, sqrt(var_pop(loss) / count(*)) as standard_error
from (
    select run, -ln(greatest(case {cases} else 0 end, {least})) as loss
    from ({joined}) as joined
    where label is not null
) as losses
group by run
