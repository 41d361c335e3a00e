-- The features with the most mutual information with the class, in nats.
-- One row per feature.
with cells as (
    select
        feature, count,
        sum(count) over (partition by path, feature) as n,
        sum(count) over (partition by path, feature, value) as of_value,
        sum(count) over (partition by path, feature, label) as of_label
    from contingency
    where feature is not null and count > 0
)
select feature, sum(count / n * ln(count * n / of_value / of_label)) as relevance
from cells
group by feature
order by round(relevance, 9) desc, feature
limit {most}
