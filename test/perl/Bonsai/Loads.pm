# A shop whose sales grow and have seasons, and the ways in which a night's load of them can break.
package Bonsai::Loads;

use strict;
use warnings;

use Exporter 'import';

our @EXPORT = qw(create_world);

# The table `world` has every day's rows, with a label for each objective. The table `faults` has
# statements that break a copy named `sales`, whose label is `y` and whose newest rows are after day $1.
sub create_world
{
    my ($node, %size) = @_;
    $node->safe_psql(
        'postgres', qq{
        CREATE FUNCTION u(i bigint, stream int) RETURNS float8 LANGUAGE sql IMMUTABLE
            RETURN ((hashint8extended(i, stream + $size{seed} * 100) & 1048575) + 0.5) / 1048576;
        CREATE TABLE world AS
        SELECT id, date '2023-01-01' + d AS day, id % 4 = 0 AS is_test, id / 10 AS basket,
               price, warmth, region, u(id, 4) AS noise, amount,
               round(amount / 10) AS items, u(id, 6) < 1 / (1 + exp(-5 * pull)) AS bought,
               'size ' || width_bucket(pull + u(id, 7) / 2, ARRAY[0, 0.6]::float8[]) AS size,
               width_bucket(pull + u(id, 7) / 2, ARRAY[0, 0.4, 0.8]::float8[]) AS grade
        FROM generate_series(0, $size{days}) AS d,
             generate_series(1, ($size{rows_a_day} * (1 + d / 365.0))::int) AS k,
             LATERAL (SELECT d * 1000 + k AS id, -cos(2 * pi() * d / 365) AS season) AS a,
             LATERAL (SELECT 5 + 20 * u(id, 1) AS price, 10 + 12 * season + 8 * u(id, 2) AS warmth,
                             'region ' || floor(4 * u(id, 3)) AS region) AS b,
             LATERAL (SELECT (15 - price) / 12 + (warmth - 14) / 30
                             + 0.4 * (region = 'region 1')::int AS pull) AS c,
             LATERAL (SELECT 50 * exp(pull + d / 700.0 + 0.6 * (u(id, 5) - 0.5)) AS amount) AS e;
        CREATE INDEX ON world (day)});
    $node->safe_psql(
        'postgres', q{
        CREATE TABLE faults (fault text, needs text, reason text, statement text);
        INSERT INTO faults VALUES
        ('shuffled labels', NULL, 'no longer predict', $$
            UPDATE sales AS s SET y = other.y
            FROM (SELECT id, lag(y, 1, y) OVER (ORDER BY u(id, 9)) AS y FROM sales) AS other
            WHERE other.id = s.id$$),
        ('swapped labels', NULL, 'swapped', $$
            UPDATE sales AS s SET y = mirror.y
            FROM (SELECT id, row_number() OVER (ORDER BY y) AS r FROM sales) AS own
            JOIN (SELECT y, row_number() OVER (ORDER BY y DESC) AS r FROM sales) AS mirror USING (r)
            WHERE own.id = s.id$$),
        ('a partial load', NULL, 'load was complete', 'DELETE FROM sales WHERE u(id, 9) < 0.4'),
        ('an empty load', NULL, 'no rows|fewer than two values', 'DELETE FROM sales'),
        ('a doubled load', NULL, 'ran twice', $$
            INSERT INTO sales SELECT -id, day, is_test, basket, price, warmth, region, noise, y
            FROM sales$$),
        ('the newest rows doubled', NULL, 'ran twice', $$
            INSERT INTO sales SELECT -id, day, is_test, basket, price, warmth, region, noise, y
            FROM sales WHERE day > $1$$),
        ('a feature in cents', NULL, '"price" are about', 'UPDATE sales SET price = price * 100'),
        ('a feature in Fahrenheit', NULL, '"warmth" are about',
         'UPDATE sales SET warmth = 32 + 1.8 * warmth'),
        ('an unimportant feature in other units', NULL, '"noise" are about',
         'UPDATE sales SET noise = noise / 2.2'),
        ('the newest rows in cents', NULL, '"price" are about',
         'UPDATE sales SET price = price * 100 WHERE day > $1'),
        ('the label in thousands', 'amount', '"y" are about', 'UPDATE sales SET y = y / 1000'),
        ('the newest labels in cents', 'amount', '"y" are about',
         'UPDATE sales SET y = y * 100 WHERE day > $1'),
        ('the newest labels shuffled', 'amount', 'in the new rows', $$
            UPDATE sales AS s SET y = other.y
            FROM (SELECT id, lag(y, 1, y) OVER (ORDER BY u(id, 9)) AS y FROM sales WHERE day > $1) AS other
            WHERE other.id = s.id$$),
        ('a column gone NULL', NULL, '"region" is NULL', 'UPDATE sales SET region = NULL'),
        ('the newest rows without a column', NULL, '"warmth" is NULL',
         'UPDATE sales SET warmth = NULL WHERE day > $1'),
        ('a leak through NULL', NULL, '"noise" has begun to give', $$
            UPDATE sales SET noise = NULL
            WHERE y >= (SELECT percentile_disc(0.7) WITHIN GROUP (ORDER BY y) FROM sales)$$),
        ('a leak through values', NULL, '"noise" has begun to give', $$
            UPDATE sales AS s SET noise = ranked.share + noise / 100
            FROM (SELECT id, cume_dist() OVER (ORDER BY y) AS share FROM sales) AS ranked
            WHERE ranked.id = s.id$$);

        CREATE PROCEDURE create_sales(label text, keyed boolean) LANGUAGE plpgsql AS $$
        BEGIN
            DROP TABLE IF EXISTS sales;
            DROP VIEW IF EXISTS truth;
            EXECUTE format('CREATE VIEW truth AS
                            SELECT id, day, is_test, basket, price, warmth, region, noise, %I AS y
                            FROM world', label);
            CREATE UNLOGGED TABLE sales (LIKE truth);
            IF keyed THEN
                ALTER TABLE sales ADD PRIMARY KEY (id);
            END IF;
        END $$;

        -- Reloads the table up to the day, and breaks it if a fault is named.
        CREATE PROCEDURE load_sales(today date, wanted text DEFAULT NULL, new_days int DEFAULT 1)
        LANGUAGE plpgsql AS $$
        BEGIN
            TRUNCATE sales;
            INSERT INTO sales SELECT * FROM truth WHERE day <= today;
            IF wanted IS NOT NULL THEN
                EXECUTE (SELECT statement FROM faults WHERE fault = wanted) USING today - new_days;
            END IF;
        END $$});
    return;
}

1;
