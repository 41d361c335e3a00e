-- Pearson's chi-square against equal counts in all cells, as in the appendix of Dhurandhar and Dobra.
-- One row per (path, feature), with the columns of chi_square.sql.
select path, feature, n, chi_square, degrees_of_freedom, sqrt(chi_square / (n + chi_square)) as coefficient
from (
    select
        path, feature,
        cast(max(total) as bigint) as n,
        greatest(count(distinct value) * {classes} * sum(observed * observed) / max(total) - max(total), 0) as chi_square,
        count(distinct value) * {classes} - 1 as degrees_of_freedom
    from ({margins}) as margins
    group by path, feature
) as statistics
