-- A row may lack a model's optional columns, wherever they lie among the others.
SET client_min_messages = warning;
CREATE SCHEMA score_optional;
SET search_path = score_optional, public;

-- A classifier of y, put together from docs/model-format.md. Its columns are a, day (optional),
-- pair (optional, an array of two) and b. Each of its trees adds to the raw score:
--   1 if a > 1;
--   2 if day's weekday > 5, or if it is missing and b > 1;
--   4 if pair[2] > 1 or is missing.
CREATE TABLE sections (tag_and_bit int, hex text);
INSERT INTO sections VALUES
    (2, '01 0100000000 0279 000000000000 02 0230 0231 01 01 00000000 0000803f 08 01 01000080c0 00'),
    (4, '04 0261 00000001 04646179 02000004 0570616972 05000002 0262 00000001 00'),
    (6, '00'),
    (8, '04 000000 000400 000600 000700'),
    (10, '04 00 03 ab08000000803f01 a00400 a00401
             00 03 ab08010000803f05 a00600 a00202
             00 03 a908020000803f01 a00400 a00404
             00 05 a908010000803f07 a00400 ab04030000803f01 a00100 a00302'),
    (12, '00 01 01 00'),
    (17, '02 01 02');
-- SQL has no XXH3, so the hash was computed with the xxHash library.
CREATE TABLE models AS
    SELECT 'BONSAI\002\000' || set_byte(set_byte('\x0000000000000000', 0, (32 + length(body)) % 256), 1, (32 + length(body)) / 256)
           || '\x70c565bdf8788a3f7263f705970aa80b' || body AS m
    FROM (SELECT string_agg(set_byte(set_byte('\x0000000000', 0, tag_and_bit), 1, length(content))
                            || content, '' ORDER BY tag_and_bit)
          FROM sections, decode(hex, 'hex') AS content) AS b (body);
SELECT bonsai_describe(m) -> 'features' AS features,
       bonsai_describe(m) -> 'optional_features' AS optional,
       bonsai_with_label(m, 'y') = m AS stored_again
FROM models;

CREATE TABLE whole AS
    SELECT a::float8, date '2024-01-05' + d AS day, ARRAY[0, p] AS pair, b::float8, (a + b) % 2 AS y
    FROM generate_series(1, 2) a, generate_series(0, 1) d, generate_series(1, 2) p,
         generate_series(1, 2) b;
CREATE VIEW lacking AS SELECT b, a, y FROM whole;
CREATE VIEW nulled AS SELECT a, NULL::date AS day, NULL::int[] AS pair, b, y FROM whole;
CREATE FUNCTION score(a float8, day date, pair int[], b float8) RETURNS float8[]
RETURN ARRAY[-4 + (a > 1)::int + 2 * coalesce(extract(isodow FROM day) > 5, b > 1)::int
             + 4 * coalesce(pair[2] > 1, true)::int];

-- Rows that have the columns, even as NULL, get no warning.
SELECT bool_and(bonsai_predict_raw(m, r) = wanted) AS named,
       bool_and(bonsai_predict_raw(m, to_jsonb(r)) = wanted) AS json,
       bool_and(bonsai_predict_raw(m, ROW(a, day, pair, b)) = wanted) AS anonymous,
       bool_and(bonsai_predict_raw(m, ARRAY[a, extract(epoch FROM day), pair[1], pair[2], b])
                = wanted) AS array
FROM models, (TABLE whole UNION ALL TABLE nulled) r, score(a, day, pair, b) wanted;

-- Without them there is one warning a statement. A whole row between leaves nothing behind.
SELECT bool_and(bonsai_predict_raw(m, r) = wanted) AS named,
       bool_and(bonsai_predict_raw(m, ROW(a, date '2024-01-06', ARRAY[0, 0], b)) IS NOT NULL)
           AS whole,
       bool_and(bonsai_predict_raw(m, to_jsonb(r)) = wanted) AS json,
       bool_and(bonsai_predict_raw(m, to_json(r)::text) = wanted) AS text,
       bool_and(bonsai_predict_raw(m, ROW(a, b)) = wanted) AS anonymous,
       bool_and(bonsai_predict_raw(m, ARRAY[a, b]) = wanted) AS array
FROM models, lacking r, score(a, NULL, NULL, b) wanted;
SELECT bool_and(bonsai_predict_raw(m, r) = score(a, day, NULL, b)) AS only_one_absent
FROM models, (SELECT a, b, day FROM whole) r;
SELECT bonsai_predict_raw(m, '{"a": 1, "b": 1}') FROM models;
SELECT bonsai_predict_raw(m, ROW(1, 1)) FROM models;
SELECT bonsai_predict_raw(m, ARRAY[1, 1]) FROM models;

-- Other columns are needed as before, and a row by position has all optional columns or none.
SELECT bonsai_predict(m, r) FROM models, (SELECT a, day, pair FROM whole) r;
SELECT bonsai_predict(m, ROW(1, NULL, 1)) FROM models;
SELECT bonsai_predict(m, ARRAY[1, 1, 1]) FROM models;

SELECT e.feature, e.value, e.contribution::real, e = f AND f = g AND g = h AS in_every_form
FROM models, bonsai_explain(m, ROW(2, NULL, NULL, 2)) WITH ORDINALITY e
     JOIN bonsai_explain(m, ROW(2, 2)) WITH ORDINALITY f USING (ordinality)
     JOIN bonsai_explain(m, ARRAY[2, 2]) WITH ORDINALITY g USING (ordinality)
     JOIN bonsai_explain(m, '{"a": 2, "b": 2}') WITH ORDINALITY h USING (ordinality);

-- By position the label follows the columns that are there. The last is the form for Citus.
SELECT bonsai_evaluate(m, r) = wanted AS named, bonsai_evaluate(m, ROW(a, b, y)) = wanted AS anonymous,
       bonsai_evaluate(m, ARRAY[a, b, y]) = wanted AS array,
       bonsai_evaluate(m, to_jsonb(r)) = wanted AS json,
       bonsai_evaluate_answers(bonsai_answer(m, r)) = wanted AS answers
FROM models, lacking r, (SELECT bonsai_evaluate(m, n) FROM models, nulled n) w (wanted)
GROUP BY wanted;

-- A source may lack them too, or have them where the caller may not read.
SELECT ARRAY(SELECT t FROM bonsai_thresholds(m, 'lacking') t)
       = ARRAY(SELECT t FROM bonsai_thresholds(m, 'nulled') t) AS thresholds,
       replace(bonsai_report(m, 'lacking'), 'lacking', 'nulled') = bonsai_report(m, 'nulled') AS report
FROM models;
CREATE ROLE regress_scorer;
GRANT USAGE ON SCHEMA score_optional TO regress_scorer;
GRANT SELECT ON models TO regress_scorer;
GRANT SELECT (a, b, pair) ON whole TO regress_scorer;
SET ROLE regress_scorer;
SELECT feature, null_rate_now FROM models, bonsai_drift(m, 'whole');
RESET ROLE;
DROP OWNED BY regress_scorer;
DROP ROLE regress_scorer;

-- The workers of a parallel query warn once between them.
CREATE TABLE tall WITH (parallel_workers = 2) AS
    SELECT lacking.* FROM lacking, generate_series(1, 5000);
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_leader_participation = off;
SET LOCAL min_parallel_table_scan_size = 0;
\set VERBOSITY terse
EXPLAIN (COSTS OFF) SELECT count(bonsai_predict('\x00', tall)) FROM tall;
SELECT m FROM models \gset
SELECT count(bonsai_predict(:'m', tall)) FROM tall;
\set VERBOSITY default
COMMIT;

-- The export has the other columns alone, and each node's cover is the sum of its children's.
CREATE TABLE exported AS SELECT bonsai_from_xgboost(bonsai_to_xgboost(m)) AS x FROM models;
SELECT bonsai_describe(x) -> 'features' AS features,
       bool_and(bonsai_predict_raw(x, ARRAY[a, b]) = score(a, NULL, NULL, b)) AS as_with_nulls
FROM exported, lacking GROUP BY x;
SELECT tree, node, feature, cover FROM exported, bonsai_trees(x);

-- Training makes the time column of "latest" optional, unless "features" names it.
SET client_min_messages = error;
CREATE TABLE sales AS
    SELECT date '2024-01-01' + i / 4 AS day, i % 4 AS shop, i % 4 + 10 * (i / 4 % 7 / 5) AS y
    FROM generate_series(0, 1999) i;
CREATE TABLE trained AS
    SELECT bonsai_train('sales', 'y', options) AS m,
           bonsai_train('sales', 'y', options || '{"features": ["shop", "day"]}') AS named
    FROM CAST('{"validation": {"fraction": 0.2, "latest": "day"}, "n_estimators": 20}' AS jsonb) options;
SET client_min_messages = warning;
SELECT bonsai_describe(m) -> 'optional_features' AS optional,
       bonsai_describe(named) -> 'optional_features' AS if_named,
       bonsai_to_xgboost(named)::jsonb #> '{learner, feature_names}' AS exported_if_named
FROM trained;
SELECT bool_and(bonsai_predict(m, ARRAY[shop]) = bonsai_predict(m, ROW(shop, NULL))) AS as_with_null,
       bool_or(bonsai_predict(m, ARRAY[shop]) <> bonsai_predict(m, sales)) AS day_matters
FROM trained, sales;

SET client_min_messages = error;
DROP SCHEMA score_optional CASCADE;
