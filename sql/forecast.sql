-- Forecasts of series whose future is known by construction.
SET client_min_messages = warning;
SET DateStyle = ISO;
CREATE SCHEMA forecast;
SET search_path = forecast, public;

-- Even in [-1, 1], and the same on every machine.
CREATE FUNCTION noise(i int) RETURNS float8 IMMUTABLE RETURN hashint4(i) % 1000 / 1000.0;

-- Trends and a weekly pattern, in series of different sizes, starts and ends.
CREATE TABLE truth AS
SELECT store, date '2024-01-01' + i AS day, i < 100 + 3 * store AS is_past,
       store ^ 2 * (100 + i + 30 * (i % 7 / 5)) AS expected,
       store ^ 2 * (100 + i + 30 * (i % 7 / 5) + 6 * noise(store * 1000 + i)) AS units
FROM generate_series(1, 12) AS store, generate_series(2 * store, 160) AS i;
CREATE TABLE sales AS SELECT store, day, units FROM truth WHERE is_past;
CREATE TABLE usual AS SELECT * FROM bonsai_forecast('sales', 'day', 'units', 7, '{"series": "store"}');
SELECT bonsai_last_run() ->> 'frequency' AS frequency, bonsai_last_run() -> 'seasons' AS seasons;

-- The seasonal naive forecast would be 7 units low. The noise alone is 3 on average.
SELECT count(*), avg(abs(forecast - expected) / store ^ 2) < 1.5 AS follows,
       avg((units BETWEEN lower AND upper)::int) BETWEEN 0.68 AND 0.92 AS covers,
       bool_and(lower < forecast AND forecast < upper) AS is_ordered,
       bool_and(day - date '2024-01-01' - 3 * store BETWEEN 100 AND 106) AS from_own_end
FROM usual JOIN truth ON series = store::text AND at = day;

-- Neither the order of the rows nor the threads change a bit.
CREATE TABLE shuffled AS SELECT * FROM sales ORDER BY hashfloat8(units);
SELECT * FROM bonsai_forecast('shuffled', 'day', 'units', 7,
                              '{"series": ["store"], "threads": 3, "shards": 2, "scan_workers": 2}'::text)
EXCEPT TABLE usual;

-- A window of a backtest is the forecast of a table that lacks the window's rows.
CREATE TABLE tested AS
SELECT * FROM bonsai_backtest('sales', 'day', 'units', 7, '{"series": "store", "windows": 2}');
CREATE VIEW aged AS SELECT *, max(day) OVER (PARTITION BY store) - day AS age FROM sales;
CREATE VIEW shorter AS SELECT * FROM aged WHERE age >= 14;
SELECT count(*) FROM tested
NATURAL JOIN bonsai_forecast('shorter', 'day', 'units', 7, '{"series": "store"}'::json);
SELECT count(*), bool_and(actual = a.units) AS actual, bool_and(naive = before.units) AS naive,
       bool_and(a.day - origin::date = 7 - a.age % 7) AS origin
FROM tested JOIN aged AS a ON series = a.store::text AND at = a.day
JOIN sales AS before ON before.store = a.store AND before.day = a.day - 7;

-- Other values in the first window change all of the second, and nothing of its own but anomalies.
CREATE VIEW spoilt AS
SELECT store, day, CASE WHEN age < 14 THEN -1e6 * (age % 3 + 1) ELSE units END AS units, age FROM aged;
SELECT age / 7 AS windows_later, count(*),
       count(*) FILTER (WHERE (a.forecast, a.lower, a.upper, a.naive)
                            = (b.forecast, b.lower, b.upper, b.naive)) AS unchanged,
       count(*) FILTER (WHERE a.anomaly) < 4 AS were_usual, bool_and(b.anomaly) FILTER (WHERE age >= 7) AS are_anomalies
FROM tested AS a
JOIN bonsai_backtest('spoilt', 'day', 'units', 7, '{"series": "store", "windows": 2}') AS b
    USING (series, at)
JOIN aged ON series = store::text AND at = day
GROUP BY 1 ORDER BY 1 DESC;

-- Columns that are known in advance, from future rows whose value is NULL.
CREATE TABLE offers AS
SELECT item, date '2024-01-01' + i AS day, is_cheap, kind, expected,
       CASE WHEN i < 150 THEN expected + noise(item * 1000 + i) END AS units
FROM generate_series(1, 4) AS item, generate_series(0, 159) AS i,
     LATERAL (SELECT noise(-item * 1000 - i) > 0.6 AS is_cheap,
                     CASE WHEN i % 11 = 0 THEN 'holiday' ELSE 'plain' END AS kind) AS known,
     LATERAL (SELECT 50 + 20 * is_cheap::int - 15 * (kind = 'holiday')::int AS expected) AS e;
SELECT is_cheap, kind, avg(abs(forecast - expected)) < 3 AS is_learnt
FROM bonsai_forecast('offers', 'day', 'units', 10,
                     '{"series": "item", "features": ["is_cheap", "kind"], "season": 1}')
JOIN offers ON series = item::text AND at = day
WHERE NOT (is_cheap AND kind = 'holiday') GROUP BY 1, 2 ORDER BY 1, 2;

-- Odd series, together.
CREATE TABLE odd (name text, day date, y float8);
INSERT INTO odd
SELECT name, date '2024-01-01' + i, y FROM generate_series(0, 39) AS i,
LATERAL (VALUES ('constant', 7.1), ('zeros', 0), ('falling', 78 - 2 * i), ('negative', -5 - i),
                ('sparse', (i % 9 = 4)::int * 3), ('huge', 1e90), ('empty', NULL),
                ('ended', CASE WHEN i < 10 THEN 4 END), (NULL, 1),
                ('holes', CASE i % 5 WHEN 1 THEN 'NaN' WHEN 2 THEN 'Infinity' ELSE 2::float8 END)) AS v (name, y);
INSERT INTO odd VALUES ('one', '2020-02-28', 12), ('constant', NULL, 9), ('constant', 'infinity', 9),
    ('stray', '0001-01-01', 900), ('stray', '2024-01-01', 3);
SELECT series, min(at)::date, array_agg(to_char(forecast, '9.99EEEE') ORDER BY at) AS forecasts,
       bool_and(lower <= forecast AND forecast <= upper) AS is_ordered, max(upper - lower) > 0 AS has_width
FROM bonsai_forecast('odd', 'day', 'y', 2, '{"series": "name", "season": []}') GROUP BY 1 ORDER BY 1;

-- One wild value spoils neither the season, the forecast nor the interval.
CREATE VIEW faulty AS
SELECT day, CASE WHEN age = 3 THEN 1e6 ELSE units END AS units FROM aged WHERE store = 1;
SELECT max(abs(forecast - expected)) < 8 AS follows, max(upper - lower) < 25 AS is_narrow
FROM bonsai_forecast('faulty', 'day', 'units', 7) JOIN truth ON store = 1 AND at = day;
CREATE VIEW spiked AS
SELECT date '2024-01-01' + i AS day, CASE WHEN i = 55 THEN 1e6 ELSE 10 + i % 7 + hashint4(i) % 10 / 10.0 END AS weekly,
       CASE WHEN i = 55 THEN 1e6 ELSE 10 END AS flat
FROM generate_series(0, 59) AS i;
SELECT y, max(upper) < 20 AS is_tame
FROM unnest('{weekly, flat}'::text[]) AS y, bonsai_forecast('spiked', 'day', y, 8) GROUP BY y ORDER BY y;

-- The calendar. Each source is a view of times, with values that count them.
CREATE FUNCTION after(times text, options jsonb DEFAULT '{}', OUT frequency text, OUT ahead text)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE VIEW counted AS SELECT t, 1 AS y FROM %s AS times (t)', times);
    SELECT string_agg(at::text, ', ' ORDER BY at) INTO ahead
    FROM bonsai_forecast('counted'::text::regclass, 't', 'y', 2, options);
    frequency := bonsai_last_run() ->> 'frequency';
    DROP VIEW counted;
END $$;
SET TimeZone = 'America/New_York';
\set ny '''{"timezone": "America/New_York"}'''
SELECT what, frequency, ahead FROM (VALUES
    ('minutes', $$generate_series(timestamp '1969-12-31 22:00:00.25', '1969-12-31 23:50', '15 min')$$, '{}'),
    ('weeks with a gap', $$unnest('{2024-01-05,2024-01-12,2024-02-02,2024-02-09}'::date[])$$, '{}'),
    ('four weeks', $$generate_series(timestamp '2023-01-04', '2023-06-01', '28 days')$$, '{}'),
    ('month ends', $$unnest('{2023-09-30,2023-10-31,2023-11-30,2023-12-31}'::date[])$$, '{}'),
    ('the 30th', $$unnest('{2022-12-30,2023-01-30,2023-02-28}'::date[])$$, '{}'),
    ('quarters', $$generate_series(timestamp '1899-01-01', '1900-01-01', '3 months')$$, '{}'),
    ('years', $$generate_series(timestamp '2019-07-01', '2023-07-01', '1 year')$$, '{}'),
    ('given', $$unnest('{2024-01-01,2024-01-05}'::date[])$$, '{"frequency": "2 days"}'),
    ('days into summer', $$generate_series(timestamptz '2024-03-01', '2024-03-09', '1 day')$$, :ny),
    ('months across it', $$generate_series(timestamptz '2024-01-01', '2024-10-01', '1 month')$$, :ny),
    ('hours out of it', $$generate_series(timestamptz '2024-11-02', '2024-11-03 00:00', '1 hour')$$, :ny),
    ('six local hours', $$(SELECT t::timestamptz FROM generate_series(timestamp '2024-03-05', '2024-03-10', '6 hours') t)$$, :ny),
    ('six hours of UTC', $$generate_series(timestamptz '2024-03-05 00:00Z', '2024-03-10 06:00Z', '6 hours')$$, :ny),
    ('a skipped two', $$(SELECT t::timestamptz FROM generate_series(timestamp '2024-03-08', '2024-03-12', '2 hours') t)$$, :ny)
) AS cases (what, times, options), after(times, options::jsonb);

-- There, the last day had no midnight.
SET TimeZone = 'America/Santiago';
SELECT * FROM after($$(SELECT t::timestamptz FROM generate_series(timestamp '2024-03-01', '2024-09-08', '1 day') t)$$,
                    '{"timezone": "America/Santiago"}');
SET TimeZone = 'America/New_York';

-- A day's pattern keeps to the local clock when that changes within the horizon.
CREATE VIEW office AS
SELECT t, 10 + 90 * (extract(hour FROM t) = 9)::int AS y
FROM generate_series(timestamptz '2024-03-05', '2024-03-08 23:00', '1 hour') AS t;
SELECT at FROM bonsai_forecast('office', 't', 'y', 48, :ny) WHERE forecast > 50;

-- Seasons: two of the calendar's, one that is not, and none in a random walk.
CREATE FUNCTION seasons_of(step interval, y text) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE VIEW waves AS SELECT timestamp ''2024-01-01'' + i * %L::interval AS t, %s AS y
                    FROM generate_series(0, 699) AS i', step, y);
    PERFORM FROM bonsai_forecast('waves'::text::regclass, 't', 'y', 1);
    DROP VIEW waves;
    RETURN bonsai_last_run() -> 'seasons';
END $$;
SELECT seasons_of('1 hour', '5 * sin(i * pi() / 12) + 4 * (i / 24 % 7 / 5) + noise(i)') AS two,
       seasons_of('1 day', '5 * sin(i * pi() / 5) + i / 10.0 + noise(i)') AS other,
       seasons_of('1 day', 'sum(noise(i)) OVER (ORDER BY i)') AS walk;

-- Gaps, the history, and the names of several columns.
CREATE TABLE "Odd Names" AS
SELECT E'a "b"\n' AS "Shop", 1.50 AS size, NULL::date AS opened, true AS is_open,
       date '2024-01-01' + i AS "The Day", 5 AS n
FROM unnest('{0,1,2,9}'::int[]) AS i;
SET client_min_messages = notice;
SELECT * FROM bonsai_forecast('"Odd Names"', 'The Day', 'n', 1, '{"history": 2}') WHERE lower IS NULL;
SELECT series, at, forecast
FROM bonsai_forecast('"Odd Names"', 'The Day', 'n', 1,
                     '{"series": ["Shop", "size", "opened", "is_open"], "gaps": "zero", "history": 2}')
WHERE lower IS NULL;
SET client_min_messages = warning;

-- Rows that cannot be used.
INSERT INTO "Odd Names" SELECT * FROM "Odd Names" WHERE "The Day" = '2024-01-02';
SELECT * FROM bonsai_forecast('"Odd Names"', 'The Day', 'n', 1, '{"series": "size"}');
SELECT * FROM after($$generate_series(timestamptz '2024-03-01', '2024-03-20', '1 day')$$);
SELECT * FROM after($$(SELECT timestamp '2024-01-01' + noise(i) * interval '9 days' + i * interval '1 ms'
                      FROM generate_series(1, 50) AS i)$$);
CREATE VIEW one_late AS
SELECT s, timestamp '2024-01-01' + i * interval '1 day' + (s = 2 AND i = 3)::int * interval '5 min' AS t, s AS y
FROM generate_series(1, 3) AS s, generate_series(0, 5) AS i;
SELECT series, forecast FROM bonsai_forecast('one_late', 't', 'y', 1, '{"series": "s"}');

CREATE FUNCTION refusal(call text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT count(*) FROM ' || call;
    RETURN 'none';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
CREATE VIEW nothing AS SELECT * FROM sales WHERE false;
CREATE VIEW many AS SELECT generate_series(1, 10001) AS s, current_date AS day, 1 AS y;
CREATE VIEW wordy AS SELECT repeat('x', 2000) AS s, current_date AS day, 1 AS y;
CREATE VIEW shifts AS
SELECT interval '8 hours' AS length, time '06:00' AS start, current_date AS day, 1 AS y;
\pset format unaligned
SELECT refusal(call) FROM (VALUES
    ($$bonsai_forecast('sales', 'day', 'units', 0)$$),
    ($$bonsai_forecast('sales', 'day', 'units', 10001)$$),
    ($$bonsai_forecast('sales', NULL, 'units', 1)$$),
    ($$bonsai_forecast('sales', 'days', 'units', 1)$$),
    ($$bonsai_forecast('sales', 'store', 'units', 1)$$),
    ($$bonsai_forecast('odd', 'day', 'name', 1)$$),
    ($$bonsai_forecast('nothing', 'day', 'units', 1)$$),
    ($$bonsai_forecast('many', 'day', 'y', 10000, '{"series": "s"}')$$),
    ($$bonsai_forecast('wordy', 'day', 'y', 1, '{"series": "s"}')$$),
    ($$bonsai_forecast('shifts', 'day', 'y', 1, '{"series": "length"}')$$),
    ($$bonsai_forecast('shifts', 'day', 'y', 1, '{"series": "start"}')$$),
    ($$bonsai_backtest('sales', 'day', 'units', 500, '{"series": "store"}')$$)) AS calls (call);
SELECT refusal(format($$bonsai_forecast('sales', 'day', 'units', 1, %L::jsonb)$$, options))
FROM unnest(ARRAY['[]', '{"serie": "store"}', '{"max_depth": 3}', '{"series": "day"}',
                  '{"features": "units"}', '{"frequency": "often"}', '{"frequency": 7}',
                  '{"frequency": "1 month 1 day"}', '{"frequency": "hour"}', '{"season": 2.5}',
                  '{"season": [2, 3, 4, 5]}', '{"coverage": 80}', '{"windows": 0}', '{"gaps": "fill"}',
                  '{"timezone": "Mars"}']) AS options;

-- It needs the right to train, and sees what a query would.
CREATE ROLE regress_planner;
GRANT USAGE ON SCHEMA forecast TO regress_planner;
GRANT SELECT (name, day, y) ON odd TO regress_planner;
ALTER TABLE odd ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON odd USING (name = 'zeros');
SET ROLE regress_planner;
SELECT refusal($$bonsai_forecast('odd', 'day', 'y', 1)$$), refusal($$bonsai_backtest('odd', 'day', 'y', 1, '{}'::json)$$);
RESET ROLE;
SELECT bonsai_grant_training('regress_planner');
SET ROLE regress_planner;
SELECT series FROM bonsai_forecast('odd', 'day', 'y', 1, '{"series": "name"}');
SELECT refusal($$bonsai_forecast('sales', 'day', 'units', 1)$$);
RESET ROLE;

DROP SCHEMA forecast CASCADE;
DROP OWNED BY regress_planner;
DROP ROLE regress_planner;
