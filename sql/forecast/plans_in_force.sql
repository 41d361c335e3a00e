-- The plans that hold in each window, each with the share of the window that it covers. A last day counts whole.
-- One row per (plan, window).
select
    plans.*, windows.number as window_number,
    (least(plans.ending, windows.closes) - greatest(plans.moment, windows.opens)) / (windows.closes - windows.opens) as weight
from (
    select *, case when last_day = floor(last_day) then last_day + 1 else coalesce(last_day, moment + 1) end as ending
    from ({rows}) as plans
) as plans
join {windows} as windows (number, opens, closes) on plans.moment < windows.closes and plans.ending > windows.opens
