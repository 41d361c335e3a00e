-- The start of a path's aggregation, at its last table. Totals are decimals in the attribute's unit, because a sum
-- of doubles depends on the order of its terms.
-- One row per (id, moment, attribute, category).
select
    cells.id, cells.moment, cells.attribute, cells.category,
    cast(count(*) as double) as n,
    sum(cast(cells.number / attributes.unit as decimal(38, 12))) as total,
    min(cells.number) as low,
    max(cells.number) as high
from ({values}) as cells
join {_attributes} as attributes on attributes.attribute = cells.attribute
where cells.id is not null
  and case
      when attributes.form = 'items' then cells.category <> ''
      when attributes.form = 'category' then cells.category is not null or not attributes.many
      else cells.number is not null or not attributes.many
  end
group by cells.id, cells.moment, cells.attribute, cells.category
