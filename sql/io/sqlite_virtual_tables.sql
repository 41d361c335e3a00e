-- The tables that a module of SQLite provides, such as a full-text index. They have no pages of their own.
-- One row per virtual table.
select name, sql
from sqlite_master
where type = 'table' and rootpage = 0
