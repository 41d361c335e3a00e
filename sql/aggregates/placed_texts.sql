-- The start of each row's text in one attribute.
-- One row per target row that has any.
select place.position, left(texts.text, {most}) as text
from ({texts}) as texts
join {index} as place on place."row" = texts."row"
where texts.text <> ''
