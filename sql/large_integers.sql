-- Integers past 2^53 that lie close together are told apart.
SET client_min_messages = error;
CREATE SCHEMA large_integers;
SET search_path = large_integers, public;
CREATE DOMAIN nanoseconds AS bigint;

CREATE FUNCTION quick(more jsonb DEFAULT '{}') RETURNS jsonb
    RETURN '{"n_estimators": 10, "learning_rate": 0.5, "colsample_bynode": 1, "threads": 1}' || more;

-- The label is the lowest bit of k, and false for a stray value or NULL.
CREATE TABLE cases (name text, base bigint, stray bigint);
INSERT INTO cases VALUES
    ('at 2^53', 9007199254740992, NULL),
    ('nanoseconds and 0', 1700000000123456789, 0),
    ('negative and the greatest', -1700000000123456789, 9223372036854775807),
    ('the least and the greatest', -9223372036854775808, 9223372036854775807),
    ('the greatest and the least', 9223372036854775804, -9223372036854775808),
    ('small and a sentinel', 0, 9223372036854775807);
CREATE TABLE items AS
    SELECT name, (CASE WHEN i % 10 > 0 THEN base + i % 4 WHEN i % 20 = 0 THEN stray END)::nanoseconds AS k,
           i % 10 > 0 AND i % 2 = 1 AS y
    FROM cases, generate_series(1, 400) AS i;
CREATE TABLE models AS
    SELECT name, bonsai_train_query(format('SELECT k, y FROM items WHERE name = %L', name), 'y', quick()) AS m
    FROM cases;

SELECT name, bonsai_describe(m) ->> 'format' AS format,
       bool_and((p > 0.5) = y) AS right,
       bool_and(p = bonsai_predict(m, ROW(k::numeric))) AS numeric,
       bool_and(p = bonsai_predict(m, ROW(k::text))) AS text,
       bool_and(p = bonsai_predict(m, ROW(k || '0e-1'))) AS exponent,
       bool_and(p = bonsai_predict(m, to_jsonb(t))) AS json,
       bool_and(p = bonsai_predict(m, jsonb_build_object('k', k::text)::text)) AS string,
       bool_and(bonsai_predict(m, ARRAY[k::float8]) = bonsai_predict(m, ROW(k::float8))) AS floats_agree
FROM models JOIN items AS t USING (name), bonsai_predict(m, t) AS p
GROUP BY name, m ORDER BY name COLLATE "C";

-- Values that doubles tell apart give the model that doubles give.
CREATE VIEW signed AS SELECT nullif((i % 50 - 25) * 360287970189639, 0) AS k, i % 7 AS y FROM generate_series(1, 400) AS i;
SELECT bonsai_train('signed', 'y', quick('{"subsample": 0.5}'))
       = bonsai_train_query('SELECT k::float8, y FROM signed', 'y', quick('{"subsample": 0.5}')) AS same;
SELECT bonsai_describe(bonsai_train_query('SELECT hashint8extended(k, 0), y FROM signed', 'y', quick())) ->> 'format'
       AS format_of_hashes;

CREATE TABLE pairs AS SELECT 9007199254740992 + i % 2 AS k, i % 2 = 1 AS y FROM generate_series(1, 400) AS i;
SELECT bonsai_train('pairs', 'y', quick()) AS m \gset
SELECT bonsai_evaluate(:'m'::bytea, pairs) -> 'accuracy' AS accuracy FROM pairs;
SELECT DISTINCT feature, part, threshold FROM bonsai_trees(:'m'::bytea) WHERE feature IS NOT NULL;
SELECT value, sign(contribution) FROM bonsai_explain(:'m'::bytea, ROW(9007199254740993)) WHERE feature = 'k';
SELECT k, bonsai_predict_class(:'m'::bytea, ARRAY[k]) FROM unnest('{0, 9007199254740992, 9007199254740994, Infinity}'::float8[]) AS k;
CREATE VIEW odd AS SELECT * FROM pairs WHERE y;
SELECT (SELECT psi < 0.01 FROM bonsai_drift(:'m'::bytea, 'pairs') WHERE feature = 'k') AS steady,
       (SELECT psi > 1 FROM bonsai_drift(:'m'::bytea, 'odd') WHERE feature = 'k') AS drifted;
SELECT bonsai_report(:'m'::bytea, 'pairs') LIKE '%value minus 9007199254740992%' AS report_names_origin;
SELECT bonsai_to_xgboost(:'m'::bytea);

-- A continued model keeps its origin, whatever the type of the new rows.
CREATE VIEW as_numeric AS SELECT k::numeric, y FROM pairs;
CREATE VIEW as_text AS SELECT k::text, y FROM pairs;
SELECT source, bonsai_predict(more, ROW(9007199254740993)) > bonsai_predict(:'m'::bytea, ROW(9007199254740993))
               AND bonsai_predict(more, ROW(9007199254740992)) < bonsai_predict(:'m'::bytea, ROW(9007199254740992)) AS surer
FROM unnest('{pairs, as_numeric, as_text}'::regclass[]) AS source, bonsai_continue(:'m'::bytea, source, quick()) AS more;
CREATE TABLE as_float AS SELECT (9007199254740992 + 2 * y::int)::float8 AS k, y FROM pairs;
SELECT bonsai_continue(:'m'::bytea, 'as_float', quick()) AS more \gset
SELECT DISTINCT threshold FROM bonsai_trees(:'more'::bytea) WHERE feature IS NOT NULL ORDER BY 1;

CREATE TABLE arrays AS
    SELECT CASE WHEN i % 50 > 0 THEN ARRAY[nullif(i % 3, 0) + 1700000000000000000, 1700000000000000000 + i % 2] END AS k,
           i % 2 = 1 AS y
    FROM generate_series(1, 400) AS i;
SELECT bool_and((p > 0.5) = y) AS right, bool_and(p = bonsai_predict(m, to_jsonb(t))) AS json,
       bool_and(p = bonsai_predict(m, ROW(k::numeric[]))) AS numeric
FROM bonsai_train('arrays', 'y', quick()) AS m, arrays AS t, bonsai_predict(m, t) AS p;

-- As a time, such a column holds out the rows that it should, and those cannot move the origin.
CREATE TABLE events AS SELECT 1700000000000000000 + i AS at, i % 5 AS x, i % 5 AS y FROM generate_series(1, 100) AS i;
SELECT bonsai_describe(bonsai_train('events', 'y', quick('{"validation": {"fraction": 0.2, "latest": "at"}}')))
       #> '{validation, rows}' AS held_out;
CREATE VIEW mostly_held AS
    SELECT k, y, false AS held FROM pairs
    UNION ALL SELECT k + 4000000000000000000, y, true FROM pairs, generate_series(1, 3);
SELECT DISTINCT part FROM bonsai_trees(bonsai_train('mostly_held', 'y', quick('{"validation": {"column": "held"}}')))
WHERE feature IS NOT NULL;

-- Gaining an origin is no change of unit.
CREATE TABLE readings (id int PRIMARY KEY, at bigint, x int, y float8);
INSERT INTO readings SELECT i, 1700000000000000000 + i * 1000000, i % 13, i % 13 + i % 7 / 7.0 FROM generate_series(1, 1000) AS i;
SELECT outcome FROM bonsai_retrain('large_integers', 'readings', 'y', quick());
INSERT INTO readings SELECT i, 1700000001000000000 + i, i % 13, i % 13 + i % 7 / 7.0 FROM generate_series(1001, 2000) AS i;
SELECT reason LIKE '%check its unit%' AS blames_unit FROM bonsai_retrain('large_integers', 'readings', 'y', quick());
SELECT bonsai_drop('large_integers');

DROP SCHEMA large_integers CASCADE;
