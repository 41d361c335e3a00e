-- The declared types of a SQLite table's or view's columns.
-- One row per column.
select name, type, null
from pragma_table_xinfo(:table, :schema)
