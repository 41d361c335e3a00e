-- How well past predictions rank one class. Rows with the same probability are taken together.
-- One row per run that has labels of that class and of another.
with ties as (
    select
        run, {probability} as place, cast(sum(case when {is_positive} then 1 else 0 end) as double) as positives,
        cast(count(*) as double) as size
    from ({joined}) as joined
    where label is not null
    group by 1, 2
),
running as (
    select
        run, positives, size - positives as negatives,
        sum(positives) over (partition by run order by place desc rows unbounded preceding) as positives_so_far,
        sum(size) over (partition by run order by place desc rows unbounded preceding) as rows_so_far
    from ties
)
select
    run, least(sum(positives), sum(negatives)) as fewer,
    sum(negatives * (positives_so_far - positives / 2)) / nullif(sum(positives) * sum(negatives), 0) as roc_auc,
    sum(positives * positives_so_far / rows_so_far) / nullif(sum(positives), 0) as average_precision
from running
group by run
having sum(positives) > 0 and sum(negatives) > 0
