-- The attributes that can have several values for a row: those of to-many paths, lists and texts.
-- One row per (row, attribute, category).
select summary.*, attributes.form, attributes.unit, attributes.counted
from {summaries} as summary
join {_attributes} as attributes on attributes.attribute = summary.attribute
where attributes.many
