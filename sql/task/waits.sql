-- When each row began to wait, how long it took if it has ended, and its label.
-- One row per row that is asked about.
select own.*, cast({duration} as double) as duration, labels.label
from ({own}) as own
join ({labels}) as labels on labels."row" = own."row"
