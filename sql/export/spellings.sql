-- The words of text columns that a warehouse may load as booleans, and the shapes of their clocks, such as 9:99.
-- One row per (column, spelling).
select distinct number, translate(value, '012345678', '999999999') as spelling
from ({cells}) as cells
where lower(value) in ({words}) or regexp_full_match(value, '\d\d?:\d\d(:\d\d)?')
