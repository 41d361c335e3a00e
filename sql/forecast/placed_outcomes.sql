-- Some outcomes, by the place of their row.
-- One row per (row, window that has an event of it).
select wanted.place, outcomes.* exclude (id) from ({outcomes}) as outcomes join {rows} as wanted on wanted.id = outcomes.id
