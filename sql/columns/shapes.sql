-- How the values of some text columns are written. {value} is the tidied text; {digits} is that without a unit sign.
-- One row per column, shape and unit. Each different text is looked at once.
select
    number,
    shape,
    case
        when value <> digits then regexp_extract(value, '[$€£¥%]')
        when regexp_full_match(value, '-?0?[.,]0*[1-9]\d*') then 'fraction'
    end as unit,
    sum(size) as cells,
    sum(case when raw <> digits then size else 0 end) as untidy,
    sum(case when value <> digits and regexp_full_match(value, '\(\d+\)|\d+-') then size else 0 end) as enclosed,
    min(value) as example
from (
    select number, raw, size, value, digits, case
        when value is null then 'blank'
        when regexp_full_match(digits, '0|-?[1-9]\d{0,17}') then 'whole'
        when regexp_full_match(digits, '(0|-?[1-9]\d{0,17})\.00?') then 'whole_with_point'
        when regexp_full_match(digits, '[-+]?[1-9]\d{0,2}\.\d{3}') then 'point_or_thousands'
        when regexp_full_match(digits, '-?0\d+|-?\d{19,}|\+\d{7,}') then 'code'
        when regexp_full_match(digits, '[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?') then 'point'
        when regexp_full_match(digits, '[-+]?[1-9]\d{0,2},\d{3}') then 'comma_or_thousands'
        when regexp_full_match(digits, '[-+]?[1-9]\d{0,2}(([, ''’]\d{3})+\.\d+|(,\d{3}){2,})') then 'grouped_point'
        when regexp_full_match(digits, '[-+]?(\d+,\d+([eE][-+]?\d+)?|[1-9]\d{0,2}(([. ]\d{3})+,\d+|(\.\d{3}){2,}))')
            then 'comma'
        when regexp_full_match(digits, '[-+]?[1-9]\d{0,2}([ ''’]\d{3})+') then 'spaced'
        when lower(value) in ({markers}) then 'marker'
        when lower(value) in ('true', 'false') then 'boolean'
        when strlen(value) <= 100 and regexp_matches(value, {date}) then 'date'
        else 'text'
    end as shape
    from (
        select number, raw, size, value, {digits} as digits
        from (
            select number, raw, size, {value} as value
            from (select number, value as raw, count(*) as size from ({cells}) where value is not null group by number, value)
        )
    )
)
group by number, shape, unit
order by example
