-- The literal join along one path, as in Figure 3c of Dhurandhar and Dobra.
-- One row per combination of joined rows.
select {columns}
from {_labeled} as t0
{joins}
