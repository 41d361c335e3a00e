-- Past predictions of classes, counted by all that their scores depend on. Probabilities go by tenths.
-- One row per combination that occurs.
select
    run, is_found, is_due, label, cast(prediction as varchar) as prediction, accepted, flagged, bin, size, probability,
    squared_probability
from (
    select
        run, is_found, is_due, label, prediction, coalesce(accepted, false) as accepted,
        coalesce(flagged, false) as flagged, least(floor(probability * 10), 9) as bin, count(*) as size,
        sum(probability) as probability, sum(probability * probability) as squared_probability
    from ({joined}) as joined
    group by 1, 2, 3, 4, 5, 6, 7, 8
) as cells
