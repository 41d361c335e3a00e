-- The tables and views of one DuckDB database, and the temporary ones of its connection.
-- One row per table or view.
select table_catalog, table_schema, table_name
from information_schema.tables
where table_catalog in ({catalog}, 'temp')
order by table_schema, table_name, table_catalog = 'temp'
