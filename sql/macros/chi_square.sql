-- chi_square(table_name, first, second): the same statistics as the view `autocorrelation`.
-- One row.
select chi_square, degrees_of_freedom, coefficient, n
from ({chi_square}) as statistics
