"""Plans: rows that are known ahead of their date, such as promotions, prices and holidays."""
