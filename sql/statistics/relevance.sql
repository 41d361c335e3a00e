-- Each feature's mutual information with the class, in nats.
-- One row per feature.
select feature, greatest(sum(observed / total * ln(observed * total / row_total / column_total)), 0) as information
from ({margins}) as margins
group by feature
