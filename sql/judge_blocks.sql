-- Thresholds, the report and retraining score in blocks, and give what they give row by row.
SET client_min_messages = error;
\pset format unaligned
CREATE SCHEMA judge_blocks;
SET search_path = judge_blocks, public;

-- The report samples 20,000 outcomes. Some rows are skipped, and some have no weight.
CREATE TABLE t AS
SELECT i, a::real, nullif('c' || i % 7, 'c0') AS colour, (i % 41)::float8 AS w,
       nullif(i % 97, 0) / 500.0::float8 AS o,
       CASE WHEN i % 101 > 0 THEN a + i % 7 / 8.0 + (i * 7919 % 997) / 997.0 END::float8 AS y
FROM generate_series(1, 22000) i, LATERAL (SELECT (i * 37 % 1009) / 1009.0 AS a) v;
CREATE VIEW amounts AS SELECT a, colour, w, o, y FROM t;
CREATE VIEW two AS SELECT a, colour, w, o, y > 1.4 AS y FROM t WHERE i <= 3000;
CREATE VIEW three AS SELECT a, colour, w, 'k' || floor(y) AS y FROM t WHERE i <= 3000;
CREATE VIEW some_amounts AS SELECT * FROM amounts WHERE o IS NOT NULL LIMIT 2000;
CREATE VIEW some_two AS SELECT * FROM two WHERE o IS NOT NULL;
CREATE TABLE models AS
SELECT source, bonsai_train(trained_on, 'y', '{"n_estimators": 12, "weight": "w"}' || more) AS model
FROM (VALUES ('amounts'::regclass, 'some_amounts'::regclass, '{"offset": "o"}'::jsonb),
             ('two', 'some_two', '{"offset": "o"}'),
             ('three', 'three', '{}')) v(source, trained_on, more);

-- A layout for blocks stays with the cached model, which shows that one was built.
CREATE FUNCTION compare(query text, OUT same boolean, OUT laid_out boolean) LANGUAGE plpgsql AS $$
DECLARE
    alone text;
    together text;
    memory bigint;
BEGIN
    SET LOCAL bonsai.batch_scoring = off;
    EXECUTE query INTO STRICT alone;
    memory := (bonsai_model_cache()).memory;
    SET LOCAL bonsai.batch_scoring = on;
    EXECUTE query INTO STRICT together;
    same := alone = together;
    laid_out := (bonsai_model_cache()).memory > memory + 2000;
END $$;

SELECT * FROM compare($$
    SELECT string_agg(r::text, '') FROM models, bonsai_thresholds(model, source) r
    WHERE source = 'two'::regclass $$);
SELECT source, c.* FROM models, compare(format(
    'SELECT bonsai_report(model, source) FROM models WHERE source = %L::regclass', source)) c
WHERE source <> 'two'::regclass;

-- The last rows, however few, are scored too.
CREATE VIEW first_rows AS SELECT * FROM some_two LIMIT current_setting('judge.rows')::int;
SELECT n, c.same
FROM unnest('{1,255,256,257,300}'::int[]) n, set_config('judge.rows', n::text, false) set_rows,
     compare($$SELECT string_agg(r::text, '') FROM models, bonsai_thresholds(model, 'first_rows') r
               WHERE source = 'two'::regclass -- $$ || set_rows) c;

-- The second run surveys the source with two models, and compares them.
CREATE FUNCTION retrain_twice(model_name text) RETURNS text LANGUAGE sql AS $$
    SELECT bonsai_retrain(model_name, 'three', 'y', '{"n_estimators": 6}');
    SELECT bonsai_retrain(model_name, 'three', 'y', '{"n_estimators": 12}');
    SELECT string_agg(scores::text, '' ORDER BY version)
    FROM bonsai_registry.versions WHERE name = model_name
$$;
SELECT * FROM compare($$SELECT retrain_twice('blocks_' || current_setting('bonsai.batch_scoring'))$$);
SELECT name, version, scores ? 'survey' AS surveyed FROM bonsai_registry.versions
WHERE name LIKE 'blocks%' ORDER BY name, version;

SELECT count(bonsai_drop(name)) FROM unnest('{blocks_on,blocks_off}'::text[]) name;
DROP SCHEMA judge_blocks CASCADE;
