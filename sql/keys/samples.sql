-- Some of the different values of columns that may be foreign keys, chosen without regard to row order or engine.
-- One row per (column, value), but for the values that often stand for no row.
select number, value, cells
from (select number, value, cells, md5(value) as shuffled from ({values}) as counted where value not in ('', '0', '-1')) as shuffled
qualify row_number() over (partition by number order by shuffled) <= {most}
