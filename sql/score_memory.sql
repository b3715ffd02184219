-- No function that can be called for each row holds on to memory until the statement ends.
SET client_min_messages = error;
CREATE SCHEMA score_memory;
SET jit = off;
SET search_path = score_memory, public;

CREATE TABLE t AS
    SELECT i, (i % 10)::float8 AS a, 'k' || i % 3 AS k, date '2024-01-01' + i % 9 AS day,
           i % 10 + i % 3 > 5 AS y, i % 4 AS grade
    FROM generate_series(1, 600) i;
CREATE TABLE few AS SELECT * FROM t LIMIT 2;
CREATE TABLE models AS
    SELECT bonsai_train('t', 'y', '{"features": ["a", "k", "day"], "n_estimators": 2, "max_depth": 2}')
           AS m;
ALTER TABLE models ADD exported text;
UPDATE models SET exported = bonsai_to_xgboost(m);
SELECT bonsai_save('score_memory', m) FROM models;

CREATE FUNCTION memory() RETURNS numeric LANGUAGE sql VOLATILE AS
    'SELECT sum(used_bytes) FROM pg_backend_memory_contexts';

-- The bytes that a row leaves behind, once the first rows and measurements have filled every cache.
CREATE FUNCTION leak(call text, in_from boolean) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
    bytes numeric;
BEGIN
    EXECUTE format(
        'SELECT (max(used) FILTER (WHERE i = 600) - max(used) FILTER (WHERE i = 100)) / 500
         FROM (SELECT i, CASE WHEN i IN (98, 99, 100, 600) THEN memory() END AS used, result
               FROM (SELECT i, %s AS result
                     FROM (SELECT t, i, a, m, exported FROM models, t OFFSET 0) r %s
                     OFFSET 0) called
               OFFSET 0) measured
         HAVING count(result) >= 600',
        CASE WHEN in_from THEN 'f' ELSE call END,
        CASE WHEN in_from THEN format(', %s f', call) END) INTO STRICT bytes;
    RETURN bytes;
END
$$;

CREATE TABLE calls (call) AS
    SELECT format('bonsai_%s(m, %s)', name, input)
    FROM unnest('{predict, predict_class, predict_proba, predict_raw, explain}'::text[]) name,
         unnest(ARRAY['t', 'to_jsonb(t)', 'to_json(t)::text', 'ROW(a, 1, 1)', 'ARRAY[a, 1, 1]',
                      $$jsonb_build_object('A', a, 'dya', 1)$$]) input
    UNION ALL VALUES
        ('bonsai_answer(m, t)'), ('bonsai_describe(m)'), ('bonsai_importance(m)'),
        ('bonsai_history(m)'), ('bonsai_trees(m)'), ('bonsai_with_label(m, i::text)'),
        ('bonsai_to_xgboost(m)'), ('bonsai_from_xgboost(exported)'), ('bonsai_report(m)'),
        ($$bonsai_drift(m, 'few')$$), ($$bonsai_thresholds(m, 'few')$$),
        ($$bonsai_model('score_memory')$$), ('bonsai_key_hash(t)'), ('bonsai_model_cache()'),
        ('bonsai_last_run()');
SELECT call, in_from, bytes FROM calls, unnest(ARRAY[false, true]) in_from, leak(call, in_from) bytes
WHERE (bytes < 8) IS NOT TRUE;

-- The measure does see a leak, here of settings.
SELECT leak($$set_config('leak.row' || i, 'x', true)$$, false) >= 8 AS is_seen;

-- The groups of a hash aggregate share its memory, and spill the rest of their rows.
CREATE TABLE wide AS
    SELECT i, i % 14 AS segment, i % 3001 AS q, abs(hashint4(i) % 80)::float8 AS a,
           abs(hashint4(-i) % 80)::float8 AS b, abs(hashint4(i) % 1000) / 400 + i % 2 AS grade
    FROM generate_series(1, 120000) i;
CREATE VIEW sample AS SELECT *, grade > 1 AS y FROM wide WHERE i < 2000;
CREATE TABLE judged (kind, m) AS VALUES
    ('ranking', bonsai_train('sample', 'grade',
                             '{"features": ["a", "b"], "group": "q", "n_estimators": 10}')),
    ('binary', bonsai_train('sample', 'y', '{"features": ["a", "b"], "n_estimators": 40}'));
CREATE FUNCTION by_segment(call text, wanted text)
RETURNS TABLE (segment int, score numeric, grown numeric) LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format(
        $q$SELECT segment, round(coalesce(e -> 'ndcg', e -> 'auc')::numeric, 12), memory() - $2
           FROM (SELECT segment, %s AS e FROM (SELECT *, grade > 1 AS y FROM wide) w GROUP BY 1) s$q$,
        call) USING (SELECT m FROM judged WHERE kind = wanted), memory();
END
$$;
CREATE TABLE ways (kind, call) AS
    SELECT kind, call FROM judged, unnest(ARRAY['bonsai_evaluate($1, w)',
                                                'bonsai_evaluate_answers(bonsai_answer($1, w))']) call;
SET max_parallel_workers_per_gather = 0;
SET enable_hashagg = off;
CREATE TABLE sorted AS SELECT kind, s.* FROM judged, by_segment('bonsai_evaluate($1, w)', kind) s;
RESET enable_hashagg;
SET enable_sort = off;
SET work_mem = '1MB';
SET hash_mem_multiplier = 1;
CREATE TABLE hashed AS SELECT kind, call, s.* FROM ways, by_segment(call, kind) s;
-- Groups that are never finished leave no temporary file, which would be a warning.
SET client_min_messages = warning;
SELECT kind, e ? 'rows' AS is_judged FROM judged, LATERAL (
    SELECT bonsai_evaluate(m, w) FROM (SELECT *, grade > 1 AS y FROM wide) w GROUP BY segment LIMIT 1) s (e);
SET client_min_messages = error;
RESET enable_sort;
RESET work_mem;
RESET hash_mem_multiplier;
SELECT kind, call, count(*) FILTER (WHERE hashed.score = sorted.score) AS as_sorted,
       max(hashed.grown) < 2000000 AS is_bounded
FROM hashed JOIN sorted USING (kind, segment) GROUP BY 1, 2 ORDER BY kind, length(call);

SELECT bonsai_drop('score_memory');
DROP SCHEMA score_memory CASCADE;
