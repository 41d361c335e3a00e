-- The errors of past predictions of numbers, and what was predicted for the scored rows and for all that are due.
-- One row per run.
select
    run, sum(case when is_found then 1 else 0 end) as found, count(predicted) as due, count(label) as scored,
    avg(abs(error)) as error, avg(error * error) as squared_error, var_pop(error * error) as squared_error_variance,
    var_pop(label) as label_variance, avg(case when is_held then 1.0 when not is_held then 0.0 end) as coverage,
    avg(predicted) as prediction, var_pop(predicted) as prediction_variance,
    avg(case when label is not null then predicted end) as scored_prediction,
    avg(width) as width, var_pop(width) as width_variance,
    avg(case when label is not null then width end) as scored_width
from (
    select
        run, is_found, label, prediction - origin - label as error,
        case when label is not null then label + origin between low and high end as is_held,
        case when is_due then prediction - coalesce(origin, 0) end as predicted,
        case when is_due then high - low end as width
    from ({joined}) as joined
) as errors
group by run
