"""The question of which items each row gets next, or lacks."""
