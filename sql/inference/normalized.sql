-- Each row's columns as shares of their sum.
-- One row per row.
select position, {shares}
from (select position, {columns}, {whole} as whole from ({masses}) as masses) as summed
