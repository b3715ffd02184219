-- Every form of row, and what goes wrong with each.
SET client_min_messages = warning;
CREATE SCHEMA score_rows;
SET search_path = score_rows, public;

CREATE TABLE base AS
    SELECT i AS id, (i % 10)::float8 a, (i * 7 % 13)::float8 b, i % 10 + i * 7 % 13 >= 11 AS y
    FROM generate_series(1, 2000) i;
CREATE TABLE models AS
    SELECT bonsai_train('base', 'y', '{"exclude": ["id"], "n_estimators": 30}') m;
CREATE TABLE answers AS SELECT id, bonsai_predict(m, base) p FROM models, base;

SELECT count(DISTINCT p) > 20 AS varied, avg(((p > 0.5) = y)::int) > 0.95 AS accurate
FROM answers JOIN base USING (id);

-- Order, extra columns, types and the form of the row do not matter.
SELECT bool_and(p = bonsai_predict(m, r)) AS reordered,
       bool_and(p = bonsai_predict(m, r.*)) AS starred,
       bool_and(p = bonsai_predict(m, to_jsonb(r))) AS as_jsonb,
       bool_and(p = bonsai_predict(m, to_json(r)::text)) AS as_text,
       bool_and(p = bonsai_predict(m, ROW(a, b))) AS as_row,
       bool_and(p = bonsai_predict(m, ROW(a::int, b::numeric))) AS other_types,
       bool_and(p = bonsai_predict(m, ROW(a::text, b::real))) AS parsed,
       bool_and(p = bonsai_predict(m, ARRAY[a, b])) AS as_array
FROM models, answers JOIN (SELECT b, id, a FROM base) r USING (id);
SELECT bool_and(p = bonsai_predict(m, r)) AS other_case
FROM models, answers JOIN (SELECT id, a "A", b FROM base) r USING (id);

-- The four functions agree.
SELECT bool_and(bonsai_predict_class(m, base) = (p > 0.5)::text) AS class,
       bool_and(bonsai_predict_proba(m, base) @> jsonb_build_object('true', p::text::numeric))
           AS proba,
       bool_and(abs((bonsai_predict_proba(m, base) ->> 'false')::float8 + p - 1) < 1e-15) AS other,
       bool_and(abs(1 / (1 + exp(-(bonsai_predict_raw(m, base))[1])) - p) < 1e-12) AS raw
FROM models, answers JOIN base USING (id);

-- Missing values are the same in every form.
SELECT count(DISTINCT p) AS distinct_answers, count(p) FROM models, unnest(ARRAY[
    bonsai_predict(m, ROW(NULL, 3)), bonsai_predict(m, ROW('NaN'::real, 3)),
    bonsai_predict(m, ROW('NaN'::numeric, '3')), bonsai_predict(m, ROW(NULL::point, 3)),
    bonsai_predict(m, ARRAY[NULL, 3]), bonsai_predict(m, '{"b": 3}'),
    bonsai_predict(m, '{"a": null, "b": "3"}'),
    bonsai_predict(m, '{"a": "NaN", "b": 3}'::jsonb)]) p;
SELECT bonsai_predict(m, NULL::base) AS no_row, bonsai_predict(NULL, '{}') AS no_model FROM models;

SELECT bonsai_predict(m, r) FROM models, (SELECT id, a FROM base) r;
SELECT bonsai_predict(m, r) FROM models, (SELECT a, b, id AS a FROM base) r;
SELECT bonsai_predict(m, ROW(base.*)) FROM models, base;
SELECT bonsai_predict(m, ROW(point(1, 2), 3)) FROM models;
SELECT bonsai_predict(m, ARRAY[1]) FROM models;
SELECT bonsai_predict(m, ARRAY[[1, 2]]) FROM models;
SELECT bonsai_predict(m, '[1, 2]') FROM models;
SELECT bonsai_predict(m, '{1, 2}') FROM models;
SELECT bonsai_predict(m, '{"a": "many"}') FROM models;
SELECT bonsai_predict(m, '{"a": [1]}') FROM models;

-- A row type that changes is matched again, also within one transaction.
BEGIN;
CREATE TABLE altered AS SELECT id, a, b FROM base;
CREATE FUNCTION still_right() RETURNS boolean LANGUAGE sql AS
    'SELECT bool_and(p = bonsai_predict(m, t)) FROM models, answers JOIN altered t USING (id)';
SELECT still_right();
ALTER TABLE altered RENAME a TO old_a;
ALTER TABLE altered ADD a numeric;
UPDATE altered SET a = old_a, old_a = 0;
SELECT still_right();
ALTER TABLE altered DROP old_a, DROP b;
ALTER TABLE altered ADD b float8 DEFAULT 12;
SELECT bool_and(bonsai_predict(m, t) = bonsai_predict(m, ROW(a, 12))) AS default_seen
FROM models, altered t;
ROLLBACK;

-- A row from before a change of its type is refused where the server itself can tell.
CREATE TABLE stale AS SELECT 9::bigint a, 9::bigint b;
CREATE FUNCTION stale_row() RETURNS stale LANGUAGE sql AS 'TABLE stale';
CREATE FUNCTION retype() RETURNS void LANGUAGE sql AS 'ALTER TABLE stale ALTER a TYPE float8';
CREATE FUNCTION outcome(input text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    prediction text;
BEGIN
    EXECUTE format('SELECT bonsai_predict(m, %s) FROM models, (SELECT stale_row() r, retype()) s',
                   input) INTO prediction;
    RAISE '%', prediction;
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END
$$;
SELECT outcome('r') = outcome('to_jsonb(r)') AS as_the_server_does;

-- Classes come back as the user's own, and the offset is added.
CREATE TABLE kinds AS
    SELECT a, b / 10 AS shift, (ARRAY[-1, 10, 40])[a::int % 3 + 1] AS number,
           (ARRAY['größe', 'b', 'c'])[a::int % 3 + 1] AS word
    FROM base;
CREATE FUNCTION fit(label text, options jsonb) RETURNS bytea LANGUAGE sql AS
    $$SELECT bonsai_train('kinds', label, '{"features": ["a"], "n_estimators": 20}' || options)$$;
CREATE TABLE others AS
    SELECT fit('number', '{"objective": "multiclass"}') numbers, fit('word', '{}') words,
           fit('number', '{"offset": "shift"}') shifted;
SELECT a, bonsai_predict(numbers, ROW(a)), bonsai_predict_class(words, ROW(a)),
       (SELECT round(sum(value::numeric), 12) FROM jsonb_each(bonsai_predict_proba(words, ROW(a))))
FROM others, generate_series(0, 2) a;
SELECT (bonsai_predict(shifted, ROW(1, 2.5)) - bonsai_predict(shifted, ARRAY[1, 1]))::real AS added,
       bonsai_predict(shifted, '{"a": 1}') AS no_offset
FROM others;
SELECT bonsai_predict(shifted, r) FROM others, (SELECT 1 a) r;
SELECT bonsai_predict(words, ROW(1)) FROM others;
SELECT bonsai_predict_class(shifted, ROW(1, 1)) FROM others;

SELECT key, value FROM models, jsonb_each(bonsai_describe(m) - '{options, format, findings}'::text[])
ORDER BY key COLLATE "C";
SELECT bonsai_describe(m) -> 'options' @> '{"n_estimators": 30}' AS given,
       bonsai_describe(m) -> 'options' ? 'learning_rate' AS chosen
FROM models;

-- A scan that only passes predictions on is worth parallel workers, at the planner's own costs.
CREATE TABLE tall WITH (parallel_workers = 2) AS SELECT base.* FROM base, generate_series(1, 10);
ANALYZE tall;
EXPLAIN (COSTS OFF) SELECT bonsai_predict('\x00', tall) FROM tall;
SELECT sum(bonsai_predict((SELECT m FROM models), tall)::numeric) =
       10 * (SELECT sum(p::numeric) FROM answers) AS in_parallel
FROM tall;

DROP SCHEMA score_rows CASCADE;
