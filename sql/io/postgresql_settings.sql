-- Sets how values and names are spelled, until the transaction ends. The time zone stays, since views may depend on it.
-- One row.
select
    set_config('client_encoding', 'UTF8', true),
    set_config('datestyle', 'ISO', true),
    set_config('intervalstyle', 'postgres', true),
    set_config('extra_float_digits', '3', true),
    set_config('bytea_output', 'hex', true),
    set_config('quote_all_identifiers', 'off', true)
