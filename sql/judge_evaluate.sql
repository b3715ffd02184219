-- bonsai_evaluate, against the same metrics written in SQL.
SET client_min_messages = warning;
CREATE SCHEMA judge_evaluate;
SET search_path = judge_evaluate, public;

CREATE TABLE t AS
SELECT i, a, b, c, i % 4 = 0 AS held, (1 + i % 3)::float8 AS w, (i % 5) / 10.0::float8 AS o,
       i % 100 AS q, 1 + a + 2 * b + noise AS amount, a + noise > 1.3 AS churned,
       (ARRAY['low', 'mid', 'top'])[1 + floor(a + b + noise)::int] AS tier,
       floor(2 * a + 2 * noise)::int AS relevance,
       i * (1 + 2 * (i % 4 = 0)::int) % 7 AS grade
FROM generate_series(1, 2000) i,
     LATERAL (SELECT (i * 37 % 101) / 101.0::float8 AS a, (i * 53 % 89) / 89.0::float8 AS b,
                     'c' || i % 7 AS c, (i * 7919 % 997) / 997.0::float8 AS noise) v;

CREATE FUNCTION fit(label text, options jsonb DEFAULT '{}') RETURNS bytea LANGUAGE sql
RETURN bonsai_train('t', label, '{"n_estimators": 8, "features": ["a", "b", "c"]}' || options);

-- The keys on which two results differ by more than rounding.
CREATE FUNCTION differences(got jsonb, expected jsonb) RETURNS text LANGUAGE sql
RETURN (SELECT coalesce(string_agg(format('%s: %s, not %s', key, got -> key, value), '; '), 'none')
        FROM jsonb_each(expected)
        WHERE CASE WHEN jsonb_typeof(value) = 'number' AND jsonb_typeof(got -> key) = 'number'
                   THEN abs(value::float8 - (got -> key)::float8) > 1e-9
                   ELSE value IS DISTINCT FROM got -> key END);

CREATE TABLE models (name text, model bytea);
INSERT INTO models VALUES
    ('value', fit('amount', '{"weight": "w", "offset": "o"}')),
    ('binary', fit('churned', '{"weight": "w"}')),
    ('multiclass', fit('tier', '{"weight": "w"}')),
    ('ranking', fit('relevance', '{"group": "q", "ndcg_at": 3}'));
CREATE FUNCTION model(wanted text) RETURNS bytea LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT model FROM models WHERE name = wanted);

SELECT name, string_agg(key, ' ' ORDER BY key) AS keys
FROM (SELECT name, bonsai_evaluate(model, t) AS e FROM models, t GROUP BY name) r,
     jsonb_object_keys(e) key
GROUP BY name ORDER BY name;

-- Values, with weights and an offset.
WITH s AS (SELECT w, amount AS y, bonsai_predict(model('value'), t) AS p FROM t),
     mean AS (SELECT sum(w * y) / sum(w) AS mean FROM s)
SELECT differences((SELECT bonsai_evaluate(model('value'), t) FROM t), jsonb_build_object(
    'rows', count(*), 'rmse', sqrt(sum(w * (p - y) ^ 2) / sum(w)),
    'mae', sum(w * abs(p - y)) / sum(w), 'bias', sum(w * (p - y)) / sum(w),
    'wape', sum(w * abs(p - y)) / sum(w * abs(y)),
    'r2', 1 - sum(w * (p - y) ^ 2) / sum(w * (y - mean) ^ 2)))
FROM s, mean;

-- Two classes. AUC is taken over all pairs.
WITH s AS MATERIALIZED (
    SELECT w, churned AS y, bonsai_predict(model('binary'), t) AS p FROM t WHERE i <= 600),
cells AS (
    SELECT sum(w) FILTER (WHERE y AND p > 0.5) AS tp, sum(w) FILTER (WHERE y AND p <= 0.5) AS fn,
           coalesce(sum(w) FILTER (WHERE NOT y AND p > 0.5), 0) AS fp,
           sum(w) FILTER (WHERE NOT y AND p <= 0.5) AS tn, sum(w) AS total FROM s)
SELECT differences((SELECT bonsai_evaluate(model('binary'), t) FROM t WHERE i <= 600),
    jsonb_build_object(
    'auc', (SELECT sum(x.w * z.w * (sign(x.p - z.p) + 1) / 2) / sum(x.w * z.w)
            FROM s x, s z WHERE x.y AND NOT z.y),
    'pr_auc', (SELECT sum(w * (SELECT sum(w * y::int) / sum(w) FROM s WHERE p >= x.p)) / sum(w)
               FROM s x WHERE y),
    'logloss', (SELECT -sum(w * ln(CASE WHEN y THEN p ELSE 1 - p END)) / total FROM s),
    'brier', (SELECT sum(w * (p - y::int) ^ 2) / total FROM s),
    'accuracy', (tp + tn) / total, 'error', (fp + fn) / total, 'precision', tp / (tp + fp),
    'recall', tp / (tp + fn), 'f1', 2 * tp / (2 * tp + fp + fn),
    'confusion', jsonb_build_object('true', jsonb_build_object('true', tp, 'false', fn),
                                    'false', jsonb_build_object('true', fp, 'false', tn))))
FROM cells;

-- Three classes.
WITH s AS MATERIALIZED (
    SELECT w, tier AS y, bonsai_predict_class(model('multiclass'), t) AS guess,
           bonsai_predict_proba(model('multiclass'), t) AS p FROM t),
classes AS (SELECT DISTINCT y AS k FROM s)
SELECT differences((SELECT bonsai_evaluate(model('multiclass'), t) FROM t), jsonb_build_object(
    'logloss', -sum(w * ln((p -> y)::float8)) / sum(w),
    'accuracy', sum(w * (y = guess)::int) / sum(w),
    'brier', sum(w * (SELECT sum(((p -> k)::float8 - (k = y)::int) ^ 2) FROM classes)) / sum(w),
    'f1', (SELECT avg((SELECT 2 * sum(w * (y = k AND guess = k)::int)
                              / sum(w * ((y = k)::int + (guess = k)::int)) FROM s)) FROM classes),
    'confusion', (SELECT jsonb_object_agg(x.k, (
        SELECT jsonb_object_agg(z.k, (SELECT coalesce(sum(w), 0) FROM s
                                      WHERE y = x.k AND guess = z.k)) FROM classes z))
        FROM classes x)))
FROM s;

-- Ranking, with the queries interleaved. Equal scores share their gains.
WITH s AS (SELECT q, 2 ^ relevance - 1 AS gain, bonsai_predict(model('ranking'), t) AS p FROM t),
ranked AS (
    SELECT q, gain, avg(gain) OVER (PARTITION BY q, p) AS shared,
           row_number() OVER (PARTITION BY q ORDER BY p DESC) AS place,
           row_number() OVER (PARTITION BY q ORDER BY gain DESC) AS ideal FROM s),
queries AS (
    SELECT sum(shared / ln(place + 1)) FILTER (WHERE place <= 3)
           / sum(gain / ln(ideal + 1)) FILTER (WHERE ideal <= 3) AS ndcg FROM ranked GROUP BY q)
SELECT differences((SELECT bonsai_evaluate(model('ranking'), t) FROM t),
                   jsonb_build_object('ndcg', avg(ndcg), 'queries', count(*), 'ndcg_at', 3))
FROM queries;

-- Scoring the hold-out gives the stored score, under every metric. Training takes AUC from a
-- histogram, and breaks ties in a ranking by chance, so here tied rows have the same grade.
SELECT options, d ->> 'metric' AS metric,
       abs((e -> (d ->> 'metric'))::float8 - (d #> '{validation,score}')::float8)
       < CASE d ->> 'metric' WHEN 'auc' THEN 2e-3 ELSE 1e-6 END AS same
FROM (VALUES ('amount', '{}'::jsonb), ('amount', '{"objective": "mae"}'),
             ('amount', '{"objective": "huber"}'),
             ('amount', '{"objective": "quantile", "quantile_alpha": 0.8}'),
             ('amount', '{"objective": "poisson", "offset": "o"}'),
             ('amount', '{"objective": "gamma"}'), ('amount', '{"objective": "tweedie"}'),
             ('amount', '{"objective": "gamma", "metric": "rmse"}'),
             ('churned', '{}'), ('churned', '{"metric": "auc"}'),
             ('churned', '{"metric": "error", "scale_pos_weight": 3}'),
             ('churned', '{"class_weight": {"true": 5}}'), ('tier', '{}'),
             ('tier', '{"metric": "error", "class_weight": {"top": 2}}'),
             ('relevance', '{"objective": "multiclass", "class_weight": {"2.0": 4}}'),
             ('grade', '{"group": "q", "ndcg_at": 5, "features": ["c"]}')) v(label, options),
     fit(label, options || '{"weight": "w", "validation": {"column": "held"}}') m,
     bonsai_describe(m) d,
     LATERAL (SELECT bonsai_evaluate(m, t) AS e FROM t WHERE held) r;

-- Every form of row. Positional ones end in offset, label, weight and group.
SELECT differences(bonsai_evaluate(m, to_jsonb(t)), bonsai_evaluate(m, t)) AS jsonb,
       differences(bonsai_evaluate(m, to_json(t)::text), bonsai_evaluate(m, t)) AS text,
       differences(bonsai_evaluate(m, ROW(a, b, o, amount, w)), bonsai_evaluate(m, t)) AS row,
       differences(bonsai_evaluate(m, ARRAY[a, b, o, amount, w]), bonsai_evaluate(m, t)) AS array
FROM t, fit('amount', '{"features": ["a", "b"], "weight": "w", "offset": "o"}') m;

-- Parallel workers, and a sort that goes to disk, change nothing.
CREATE TABLE big AS SELECT t.* FROM t, generate_series(1, 8);
CREATE TABLE serial AS
SELECT name, held, bonsai_evaluate(model, big) AS e FROM models, big GROUP BY name, held;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SET work_mem = '64kB';
ANALYZE big, models;
EXPLAIN (COSTS OFF) SELECT bonsai_evaluate(model('binary'), big) FROM big;
SELECT format('SELECT %L AS name, differences(bonsai_evaluate(model(%1$L), big),
                   (SELECT e FROM serial WHERE name = %1$L AND held)) FROM big WHERE held', name)
FROM models ORDER BY name \gexec
SELECT name, held, differences(r.e, serial.e)
FROM (SELECT name, held, bonsai_evaluate(model, big) AS e FROM models, big GROUP BY name, held) r
JOIN serial USING (name, held) ORDER BY name, held;
RESET parallel_setup_cost;
RESET parallel_tuple_cost;
RESET min_parallel_table_scan_size;
RESET parallel_leader_participation;
RESET work_mem;

-- What is undefined is null, and rows without a label or an offset are skipped.
SELECT bonsai_evaluate(model('binary'), t) FROM t WHERE false;
SELECT bonsai_evaluate(NULL, t) FROM t;
SELECT e -> 'auc' AS auc, e -> 'pr_auc' AS pr_auc, e -> 'recall' AS recall
FROM (SELECT bonsai_evaluate(model('binary'), t) AS e FROM t WHERE NOT churned) r;
SELECT bonsai_evaluate(model('value'), '{"amount": 0, "w": 1, "o": 0}'::jsonb)
       - '{rmse,mae,bias}'::text[];
SELECT bonsai_evaluate(model('value'), r)
FROM (VALUES ('{"w": 1, "o": 0}'), ('{"amount": 1, "w": 1}')) v(r);
SELECT bonsai_evaluate(model('ranking'), '{"q": 1}'::jsonb);
SELECT bonsai_evaluate(fit('amount', '{"objective": "gamma"}'), '{"amount": 0}'::jsonb)
       -> 'deviance' AS deviance;

-- Other names for the label and the weight; an empty name is none.
SELECT differences(bonsai_evaluate(bonsai_with_label(model, 'gone', weight => ''), r),
                   bonsai_evaluate(model, ROW(a, b, c, gone, 1)))
FROM models, (SELECT a, b, c, churned AS gone FROM t) r WHERE name = 'binary';

-- Mistakes.
SELECT bonsai_evaluate(model('multiclass'), '{"tier": "gold", "w": 1}'::jsonb);
SELECT bonsai_evaluate(model('binary'), r) FROM (SELECT a, b, c, w FROM t) r;
SELECT bonsai_evaluate(model('binary'), '{"churned": true}'::jsonb);
SELECT bonsai_evaluate(model('binary'), '{"churned": true, "w": -1}'::jsonb);
SELECT bonsai_evaluate(model('value'), '{"amount": "Infinity", "w": 1, "o": 0}'::jsonb);
SELECT bonsai_evaluate(model('ranking'), '{"relevance": 32, "q": 1}'::jsonb);
SELECT bonsai_evaluate(model, t) FROM models, t;
SELECT bonsai_evaluate(bonsai_with_label(model('ranking'), ''), t) FROM t;
SELECT bonsai_with_label(model('binary'), 'churned', "group" => 'q');

-- Weights whose sum overflows, on more distinct scores than fit.
SET work_mem = '64kB';
SELECT bonsai_evaluate(m, ROW(0, 0, 'c0', i / 1e4, i % 2 = 0, 1e308))
FROM fit('churned', '{"weight": "w", "offset": "o"}') m, generate_series(1, 6000) i;
RESET work_mem;

DROP SCHEMA judge_evaluate CASCADE;
