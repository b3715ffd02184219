-- Option "split": finding copies, entities and time order, and judging a model on rows like new ones.
SET client_min_messages = error;
CREATE SCHEMA split;
SET search_path = split, public;

CREATE FUNCTION u(i bigint, k bigint) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN ((hashint8extended(i, k) & 1048575) + 0.5)::float8 / 1048576;
CREATE FUNCTION stored(model bytea) RETURNS float8 LANGUAGE sql
RETURN (bonsai_describe(model) #> '{validation,score}')::float8;
CREATE FUNCTION found(model bytea) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(concat_ws(':', f ->> 'kind', f ->> 'column'), ' ')
        FROM jsonb_array_elements(bonsai_describe(model) -> 'findings') AS f);
CREATE FUNCTION split_of(model bytea) RETURNS jsonb LANGUAGE sql
RETURN bonsai_describe(model) #> '{validation,split}';
CREATE FUNCTION used(model bytea) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(DISTINCT concat_ws('.', feature, part), ' ') FROM bonsai_trees(model)
        WHERE feature IS NOT NULL);
\set few '{"n_estimators": 20, "max_depth": 4}'

-- A join has repeated every row three times.
CREATE TABLE people AS
SELECT i, u(i, 1) AS a, u(i, 2) AS b, u(i, 4) < 0.15 + 0.7 * u(i, 1) AS y
FROM generate_series(1, 3500) AS i;
CREATE TABLE once AS SELECT a, b, y FROM people WHERE i <= 500;
CREATE TABLE thrice AS SELECT once.* FROM once, generate_series(1, 3);
CREATE TABLE m AS SELECT bonsai_train('once', 'y') AS m1, bonsai_train('thrice', 'y') AS m3;
SELECT found(m1) AS once, found(m3) AS thrice, actual < 1.05 * reference AS as_good,
       stored(m3) > 0.9 * actual AS honest
FROM m, LATERAL (SELECT (bonsai_evaluate(m1, p) -> 'logloss')::float8 AS reference,
                        (bonsai_evaluate(m3, p) -> 'logloss')::float8 AS actual
                 FROM people AS p WHERE i > 500) AS e;

-- A row number and a weight do not hide copies. Rows that are equal by chance are not copies.
SELECT found(bonsai_train_query('SELECT row_number() OVER (ORDER BY random()) AS n, random() AS w, * FROM thrice',
                                'y', :'few'::jsonb || '{"weight": "w"}')) ~ '^copies identifier:n$' AS numbered,
       found(bonsai_train_query('SELECT i % 2 AS a, i / 2 % 4 AS b, i % 8 IN (1, 2, 7) AS y
                                 FROM generate_series(1, 20000) AS i', 'y', :'few')) AS eight_values;

-- A random "validation" is obeyed, with each row's copies on one side.
SELECT found(m), bonsai_describe(m) #>> '{validation,method}' AS method, split_of(m),
       (bonsai_describe(m) #> '{validation,rows}')::int % 3 AS parted,
       stored(m) > 1.1 * stored(flattered) AS is_harder
FROM bonsai_train('thrice', 'y', '{"n_estimators": 80, "min_samples_leaf": 1, "validation": 0.3}') AS m,
     bonsai_train('thrice', 'y', '{"n_estimators": 80, "min_samples_leaf": 1, "validation": 0.3,
                                   "split": "random"}') AS flattered;

-- Eight rows for each customer, who has one label. The date of birth singles a customer out too.
CREATE TABLE visits AS
SELECT c, 'cust-' || c AS "Customer ""Id""", date '1950-01-01' + (18000 * u(c, 5))::int AS born,
       u(c, 1) + 0.3 * u(c * 100 + k, 2) AS usage, u(c * 100 + k, 3) AS noise,
       u(c, 4) < 0.1 + 0.8 * u(c, 1) AS churned
FROM generate_series(1, 1200) AS c, generate_series(1, 8) AS k;
CREATE TABLE known AS SELECT "Customer ""Id""", born, usage, noise, churned FROM visits WHERE c <= 300;
DROP TABLE m;
CREATE TABLE m AS SELECT bonsai_train('known', 'churned') AS m;
SELECT split_of(m), used(m), bonsai_describe(m) -> 'features' AS features, actual < 0.62 AS is_good,
       stored(m) / actual BETWEEN 0.9 AND 1.1 AS honest
FROM m, LATERAL (SELECT (bonsai_evaluate(m, v) -> 'logloss')::float8 AS actual
                 FROM visits AS v WHERE c > 300) AS e;

-- What the options say is obeyed.
SELECT options, found(m), split_of(m), used(m) ~ 'Customer' AS uses_key
FROM unnest(ARRAY['{}', '{"split": "random"}', '{"split": {"by": "born"}}',
                  '{"split": {"BY": "customer \"id\""}}', '{"exclude": "Customer \"Id\""}',
                  '{"features": ["Customer \"Id\"", "usage"]}',
                  '{"validation": {"fraction": 0.2, "by": "Customer \"Id\""}}']::jsonb[]) AS options,
     bonsai_train('known', 'churned', :'few' || options) AS m;
SELECT bonsai_train('known', 'churned', :'few') =
       bonsai_train('known', 'churned', :'few'::jsonb || '{"split": "auto"}') AS auto_is_the_default;

-- A row for each customer and month, labelled "leaves within three months".
CREATE TABLE snapshots AS
SELECT md5(c::text)::uuid AS customer_id, (date '2024-01-01' + month * interval '1 month')::date AS as_of,
       signed_up, signed_up + 1500 AS contract_end, plan, nps, floor(20 * u(c * 50 + month, 4)) AS logins, leaves <= month + 3 AS churned
FROM (SELECT *, ceil(-ln(u(c, 1)) / (0.03 * exp(1.2 * (plan = 'free')::int - 0.2 * (nps - 5)))) AS leaves
      FROM (SELECT c, (ARRAY['free', 'basic', 'pro'])[1 + c % 3] AS plan, floor(11 * u(c, 2)) AS nps,
                   date '2022-01-01' + (700 * u(c, 3))::int AS signed_up
            FROM generate_series(1, 1500) AS c) AS s) AS customers,
     generate_series(0, 9) AS month
WHERE leaves > month;
CREATE TABLE past AS SELECT * FROM snapshots WHERE as_of <= '2024-07-01';
UPDATE m SET m = bonsai_train('past', 'churned');
SELECT found(m), split_of(m), actual < -(rate * ln(rate) + (1 - rate) * ln(1 - rate)) AS beats_constant,
       stored(m) > 0.8 * actual AS honest
FROM m, LATERAL (SELECT (bonsai_evaluate(m, s) -> 'logloss')::float8 AS actual, avg(churned::int) AS rate
                 FROM snapshots AS s WHERE as_of = '2024-10-01') AS e;

-- None of it depends on the order of the rows, the threads, the shards or the device.
SELECT bonsai_train_query('SELECT * FROM past ORDER BY random()', 'churned',
                          '{"device": "cpu", "shards": 3, "threads": 3}') = m AS same_bytes
FROM m;

-- A growing series with no season. The month must not stand in for the trend, and fall in January.
CREATE TABLE growth AS
SELECT date '2022-01-01' + i AS day, 100 + 0.5 * i + 10 * u(i, 1) AS y FROM generate_series(0, 819) AS i;
UPDATE m SET m = bonsai_train_query($$SELECT * FROM growth WHERE day < '2024-01-01'$$, 'y');
SELECT found(m), split_of(m), used(m) ~ 'month' AS uses_month,
       (SELECT min(bonsai_predict(m, g)) FROM growth AS g WHERE day >= '2024-01-01') > 455 AS stays_up
FROM m;

-- A real season keeps its month, and a column in "features" all of its parts.
CREATE TABLE seasons AS
SELECT day, u(i, 2) AS noise, i / 300.0 + 3 * sin(extract(month FROM day)) + u(i, 1) AS y
FROM generate_series(0, 1499) AS i, LATERAL (SELECT date '2020-01-01' + i AS day) AS d;
SELECT used(bonsai_train('seasons', 'y', :'few')) ~ 'day.month' AS season,
       used(bonsai_train('growth', 'y', '{"n_estimators": 60, "features": ["day"]}')) ~ 'day.month' AS named;

-- A day that is the primary key is no feature, but still orders the rows.
CREATE TABLE keyed (day date PRIMARY KEY, level float8, noise float8, y float8);
INSERT INTO keyed SELECT day, y + 5 * u(day - '2022-01-01', 7), random(), y FROM growth;
SELECT split_of(m), bonsai_describe(m) -> 'features' AS features
FROM bonsai_train('keyed', 'y', '{"max_depth": 3}') AS m;

-- A series' id explains its level. It stays, and no one is told to drop it.
CREATE TABLE sales AS
SELECT date '2024-01-01' + day AS day, store, 'store ' || store AS name, days,
       100 * store + 5 * u(store * 1000 + day, 1) AS units
FROM unnest(ARRAY[12, 90]) AS days, generate_series(1, days) AS day, generate_series(1, 60) AS store;
SELECT days, id, used(m) ~ id AS uses_id, bonsai_describe(m) ->> 'findings' ~ 'exclude|leak' AS told_to_drop
FROM unnest(ARRAY[12, 90]) AS days, unnest(ARRAY['store', 'name']) AS id,
     bonsai_train_query(format('SELECT day, %I, units FROM sales WHERE days = %s', id, days),
                        'units', :'few') AS m;

-- How often an address occurs gives a label of pure chance away, unless held-out rows are not counted.
CREATE TABLE tenures AS
SELECT c, 'user' || c AS email, month, month = n AS churned
FROM (SELECT c, ceil(ln(u(c, 1)) / ln(0.9))::int AS n FROM generate_series(1, 3000) AS c) AS l,
     generate_series(1, least(n, 12)) AS month;
SELECT stored(bonsai_train('tenures', 'churned', '{"n_estimators": 100, "metric": "auc", "split": "random",
                                                   "validation": {"fraction": 0.2, "by": "c"}}')) < 0.6 AS by_hand,
       stored(bonsai_train('tenures', 'churned', '{"metric": "auc", "max_depth": 4, "exclude": "c"}')) < 0.6 AS by_itself;

-- "latest" keeps the hour. A program that does not pass the column gets a warning.
CREATE TABLE loads AS
SELECT timestamp '2024-01-01' + i * interval '1 hour' AS at, u(i, 1) AS wind, u(i, 3) AS sun,
       100 + 80 * sin(2 * pi() * (i % 24) / 24) + 10 * u(i, 2) AS load
FROM generate_series(0, 4999) AS i;
UPDATE m SET m = bonsai_train_query($$SELECT * FROM loads WHERE at < '2024-06-01'$$, 'load',
    '{"validation": {"fraction": 0.2, "latest": "at"}, "n_estimators": 60, "monotone": [1, 0]}');
SELECT bonsai_describe(m) -> 'features' AS features, split_of(m), used(m) ~ 'at.hour' AS uses_hour,
       (SELECT (bonsai_evaluate(m, l) -> 'r2')::float8 FROM loads AS l WHERE at >= '2024-06-01') > 0.9 AS is_good
FROM m;
SET client_min_messages = warning;
SELECT bonsai_predict(m, ARRAY[0.5, 0.5]::float8[]) BETWEEN 0 AND 200 AS scores FROM m;

-- The remedy can be pasted.
SELECT length(bonsai_train('known', 'churned', :'few'::jsonb || '{"validation": 0.2}')) > 0 AS trains;
SET client_min_messages = error;

-- Queries stay whole under a split by time, and a continued model keeps its split.
CREATE TABLE races AS
SELECT race, date '2020-01-01' + race AS held_on, u(race * 10 + k, 1) AS form,
       floor(3 * u(race * 10 + k, 1) + u(race * 10 + k, 2)) AS relevance
FROM generate_series(1, 200) AS race, generate_series(1, 7) AS k;
SELECT split_of(m), (bonsai_describe(m) #> '{validation,rows}')::int % 7 AS parted,
       bonsai_describe(m) -> 'rows' AS rows, split_of(bonsai_continue(m, 'races', :'few')) AS continued
FROM bonsai_train('races', 'relevance', :'few'::jsonb || '{"group": "race", "split": {"latest": "held_on"}}') AS m;

-- A number that gives the order says nothing of how long the table spans, so the season is kept.
CREATE TABLE seasonal AS
SELECT i AS seq, day, u(i, 1) AS z, 10 * (extract(month FROM day) IN (6, 12))::int + u(i, 2) AS y
FROM generate_series(1, 1825) AS i, LATERAL (SELECT date '2020-01-01' + i AS day) AS d;
SELECT stored(bonsai_train('seasonal', 'y', '{"split": {"latest": "seq"}, "exclude": "seq", "effort": "fast"}')) < 1
       AS knows_the_season;

SELECT bonsai_train('known', 'churned', '{"split": "time"}');
SELECT bonsai_train('known', 'churned', '{"split": {}}');
SELECT bonsai_train('known', 'churned', '{"split": {"group": "born"}}');
SELECT bonsai_train('known', 'churned', '{"split": {"by": "churned"}}');
SELECT bonsai_train('known', 'churned', '{"split": {"latest": "bron"}}');
SELECT bonsai_train('past', 'churned', '{"split": {"latest": "plan"}}');
SELECT bonsai_train_query('SELECT *, 1 AS k FROM once', 'y', '{"split": {"latest": "k"}}');
SELECT bonsai_train_query('SELECT *, 1 AS k FROM once', 'y', '{"split": {"by": "k"}}');

DROP SCHEMA split CASCADE;
