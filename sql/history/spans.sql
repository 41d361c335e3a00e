-- The statistics of each row's events over each span. The events are put in order once, with marks at each cutoff and
-- at the start of each window, and a span's totals are the running totals at its end less those at its start. No pair
-- of a row and an event is listed. The values are whole numbers, so their sums are exact in any order.
-- One row per (row, lead, span).
with leads as (select "row", id, moment from ({leads}) as leads where id is not null and moment is not null),
cutoffs as (select distinct id, moment as cutoff from leads),
spans as (select * from {spans} as spans (span, events, length)),
marks as (
    -- An event at the very start of a window is in it, however the difference is rounded.
    select span, length + 1e-9 as back from spans where length > 0
    union all
    select -1, 0
),
timeline as (
    select
        id, cutoff, span,
        sum(is_event) over so_far as events,
        min(happened) over so_far as earliest,
        max(happened) over so_far as latest,
        {running}
    from (
        select
            id, moment, 1 as is_event, moment as happened, cast(null as double) as cutoff,
            cast(null as integer) as span, {sums}
        from ({events}) as events
        where id in (select id from cutoffs) and moment < (select max(cutoff) from cutoffs)
        group by id, moment
        union all
        select id, cutoff - back, 0, null, cutoff, span, {zeros}
        from cutoffs
        cross join marks
    ) as moments
    window so_far as (partition by id order by moment, is_event rows unbounded preceding)
),
starts as (
    select id, cutoff, span, events, latest, {totals} from timeline where span >= 0
    union all
    select wanted.id, wanted.cutoff, wanted.span, events, latest, {totals}
    from (
        select ends.id, ends.cutoff, spans.span, ends.events - spans.events as earlier
        from timeline as ends
        cross join spans
        where ends.span = -1 and spans.events > 0 and ends.events > spans.events
    ) as wanted
    join timeline on timeline.span is null and timeline.id = wanted.id and timeline.events = wanted.earlier
),
spanned as (
    select
        ends.id, ends.cutoff, spans.span, spans.length, ends.earliest, ends.latest,
        ends.events - coalesce(starts.events, 0) as moments,
        ends.events - greatest(starts.events, 1) as gaps,
        coalesce(starts.latest, ends.earliest) as gaps_from,
        {differences}
    from timeline as ends
    cross join spans
    left join starts on starts.id = ends.id and starts.cutoff = ends.cutoff and starts.span = spans.span
    where ends.span = -1
)
select leads."row", spanned.span, {statistics}
from leads
join spanned on spanned.id = leads.id and spanned.cutoff = leads.moment
