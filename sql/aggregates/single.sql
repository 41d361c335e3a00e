-- The attributes that have at most one value for a row: its own columns, and those of to-one paths.
-- One row per (row, attribute).
select summary."row", summary.attribute, summary.category, summary.low as number
from {summaries} as summary
join {_attributes} as attributes on attributes.attribute = summary.attribute
where not attributes.many and attributes.form <> 'text'
