-- The MERGE tables of the current database, which show the rows of other tables.
-- One row per table.
select table_name
from information_schema.tables
where table_schema = database() and lower(engine) = 'mrg_myisam'
