-- The types of a MySQL table's or view's columns, as CREATE TABLE takes them.
-- One row per column.
select column_name, column_type, collation_name
from information_schema.columns
where table_schema = :schema and table_name = :table
