-- How often two known rows that are next to each other in an attribute's order, and in one category of it, differ in
-- class. An attribute that gives the class away leaves almost no such pair. A sample of the rows is enough to see it.
-- One row per attribute.
with sample as (
    select "row", label, md5(cast("row" as varchar)) as shuffled from {_known_classes} order by shuffled limit {most}
),
seen as (
    select "row", attribute, category, number from {_single} where "row" in (select "row" from sample)
    union all
    select "row", attribute, null, n from {_many} where form = 'rows' and "row" in (select "row" from sample)
),
paired as (
    select
        attributes.attribute, sample.label,
        lag(sample.label) over (
            partition by attributes.attribute, seen.category, seen.number is null order by seen.number, sample.shuffled
        ) as previous
    from sample
    cross join {_attributes} as attributes
    left join seen on seen."row" = sample."row" and seen.attribute = attributes.attribute
    where attributes.content and attributes.form not in ('history', 'text') and (not attributes.many or attributes.form = 'rows')
),
shares as (
    select count(*) / (select count(*) from sample) as share from sample group by label
)
select
    attribute,
    count(previous) / count(*) as coverage,
    count(previous) * (select 1 - sum(share * share) from shares) as expected,
    count(*) filter (where previous <> label) as differing
from paired
group by attribute
order by attribute
