-- The views, materialized or not, that PostgreSQL has bound to a table, with the columns of it that they use.
-- One row per view and column. The column is blank for a use of the table as a whole.
select distinct view_schema.nspname, dependent.relname, attribute.attname
from pg_catalog.pg_depend as dependency
join pg_catalog.pg_rewrite as rule on rule.oid = dependency.objid
join pg_catalog.pg_class as dependent on dependent.oid = rule.ev_class
join pg_catalog.pg_namespace as view_schema on view_schema.oid = dependent.relnamespace
join pg_catalog.pg_class as used on used.oid = dependency.refobjid
join pg_catalog.pg_namespace as used_schema on used_schema.oid = used.relnamespace
left join pg_catalog.pg_attribute as attribute on attribute.attrelid = used.oid and attribute.attnum = dependency.refobjsubid
where dependency.classid = cast('pg_catalog.pg_rewrite' as regclass)
  and dependency.refclassid = cast('pg_catalog.pg_class' as regclass)
  and used_schema.nspname = :schema
  and used.relname = :table
  and dependent.oid <> used.oid
order by 1, 2, 3
