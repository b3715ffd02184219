-- Intervals, exposure and survival, against plain SQL and against rows that training never saw.
SET client_min_messages = warning;
CREATE SCHEMA decide_numbers;
SET search_path = decide_numbers, public;
SELECT setseed(0.21);

-- The noise of `amount` grows with `wobble`, which does not move its mean.
CREATE TABLE everyone AS
    SELECT i, x, wobble, kind, years,
           10 * x + (0.2 + 4 * wobble) * (random() + random() + random() - 1.5) AS amount,
           (SELECT count(*) FROM generate_series(1, 40) WHERE random() < years * (0.2 + x) / 40) AS claims,
           round(least(life, seen)::numeric, 1)::float8 AS days, life <= seen AS ended
    FROM (SELECT *, -100 * ln(1 - random()) / exp(3 * x - 1.5) AS life, 300 * random() AS seen
          FROM (SELECT i, random() AS x, random() AS wobble, nullif('k' || i % 3, 'k0') AS kind,
                       0.1 + 2 * random() AS years
                FROM generate_series(1, 8000) i) drawn) timed;
CREATE VIEW old AS SELECT * FROM everyone WHERE i <= 4000;
CREATE TABLE new AS SELECT * FROM everyone WHERE i > 4000;

CREATE FUNCTION fit(label text, options jsonb) RETURNS bytea
RETURN bonsai_train('old', label,
                    '{"features": ["x", "wobble", "kind"], "effort": "fast"}'::jsonb || options);
CREATE FUNCTION near(a float8, b float8) RETURNS boolean RETURN abs(a - b) <= 1e-9 * (1 + abs(b));
CREATE TABLE models AS
    SELECT name, fit(label, options::jsonb) AS model
    FROM (VALUES ('plain', 'amount', '{}'), ('spread', 'amount', '{"intervals": true}'),
                 ('rate', 'claims', '{"exposure": "years"}'),
                 ('life', 'days', '{"event": "ended"}')) given (name, label, options);
CREATE FUNCTION model(text) RETURNS bytea STABLE RETURN (SELECT model FROM models WHERE name = $1);
SELECT name, d ->> 'objective' AS objective, d ->> 'metric' AS metric, d ->> 'offset' AS offset,
       d ->> 'exposure' AS exposure, d ->> 'event' AS event
FROM models, bonsai_describe(model) d;

-- Intervals cover what they promise, and only those with a learnt width follow the row.
CREATE TABLE bounds AS
    SELECT name, coverage, n.*, (bonsai_predict_interval(model, n, coverage)).*
    FROM models, new n, unnest('{0.5, 0.8, 0.95}'::float8[]) coverage
    WHERE name <> 'life';
SELECT name, coverage, abs(avg((amount BETWEEN lower AND upper)::int) - coverage) < 0.04 AS covers,
       avg(upper - lower) FILTER (WHERE wobble > 0.7) > 2 * avg(upper - lower) FILTER (WHERE wobble < 0.3)
           AS follows_the_row
FROM bounds WHERE name <> 'rate' GROUP BY 1, 2 ORDER BY 1, 2;
SELECT coverage, avg((claims BETWEEN lower AND upper)::int) > coverage - 0.04 AS covers, min(lower) AS least
FROM bounds WHERE name = 'rate' GROUP BY 1 ORDER BY 1;
SELECT count(*) FILTER (WHERE a.lower > a.upper) AS crossed,
       count(*) FILTER (WHERE b.lower > a.lower OR b.upper < a.upper) AS not_nested
FROM bounds a JOIN bounds b ON (a.name, a.i) = (b.name, b.i) AND a.coverage <= b.coverage;

-- Every form of row, in batches or not, gives the same.
SET bonsai.batch_scoring = off;
SELECT name, bool_and(ROW(lower, upper)::text = ALL (ARRAY[
           bonsai_predict_interval(model, b)::text, bonsai_predict_interval(model, to_jsonb(b))::text,
           bonsai_predict_interval(model, to_jsonb(b)::text)::text])) AS same
FROM bounds b JOIN models USING (name) WHERE coverage = 0.8 GROUP BY 1 ORDER BY 1;
RESET bonsai.batch_scoring;
EXPLAIN (COSTS OFF)
SELECT bonsai_predict_interval(m.model, n), bonsai_predict_survival(m.model, n, 5) FROM new n, (SELECT model('life') OFFSET 0) m;
SELECT bonsai_predict_interval(model('rate'), ROW(0.5, 0.5, 'k1', NULL::float8)) IS NULL AS without_exposure;

SELECT bonsai_predict_interval(model('plain'), n, 80) FROM new n;
SELECT bonsai_predict_interval(model('plain'), n, 'NaN') FROM new n;
SELECT bonsai_predict_interval(model('life'), n) FROM new n;
SELECT bonsai_predict_interval(m, n) FROM fit('amount', '{"n_estimators": 3}') m, new n;
SELECT bool_and(lower < upper) AS the_hint_works
FROM fit('amount', '{"n_estimators": 3, "intervals": true}') m, new n, bonsai_predict_interval(m, n);
SELECT fit('ended', '{"intervals": true}');

-- A prediction is in proportion to the exposure, and its parts still add up.
SELECT near(bonsai_predict(m, ROW(0.3, 0.5, 'k1', 6)), 3 * bonsai_predict(m, ROW(0.3, 0.5, 'k1', 2))) AS triples,
       abs(bonsai_predict(m, ROW(0.3, 0.5, 'k1', 1)) - 0.5) < 0.1 AS finds_the_rate,
       near((SELECT exp(sum(contribution)) FROM bonsai_explain(m, ROW(0.3, 0.5, 'k1', 2))),
            bonsai_predict(m, ROW(0.3, 0.5, 'k1', 2))) AS is_explained
FROM model('rate') m;
SELECT bonsai_predict(model('rate'), ROW(0.3, 0.5, 'k1', 0));

CREATE TABLE priced AS SELECT claims::float8, years, bonsai_predict(model('rate'), n) AS expected FROM new n;
CREATE FUNCTION deviance(y float8, mean float8) RETURNS float8
RETURN 2 * (CASE WHEN y > 0 THEN y * ln(y / mean) ELSE 0 END - y + mean);
WITH totals AS (SELECT sum(claims) AS claims, sum(years) AS years FROM priced),
     rates AS (SELECT (expected / years)::real AS rate, sum(claims) AS claims, sum(years) AS years
               FROM priced GROUP BY 1),
     lorenz AS (SELECT years, sum(claims) OVER (ORDER BY rate) - claims / 2 AS below FROM rates)
SELECT near((e ->> 'deviance')::float8, (SELECT sum(deviance(claims, expected)) / t.years FROM priced)) AS deviance,
       near((e ->> 'deviance_explained')::float8,
            (SELECT 1 - sum(deviance(claims, expected)) / sum(deviance(claims, years * t.claims / t.years))
             FROM priced)) AS explained,
       near((e ->> 'actual_over_expected')::float8, (SELECT t.claims / sum(expected) FROM priced)) AS ratio,
       near((e ->> 'gini')::float8, (SELECT 1 - 2 * sum(years * below) / t.years / t.claims FROM lorenz)) AS gini
FROM totals t, (SELECT bonsai_evaluate(model('rate'), n) FROM new n) judged (e);

SELECT fit('claims', '{"exposure": "years", "offset": "wobble"}');
SELECT fit('claims', '{"exposure": "years", "objective": "regression"}');
SELECT bonsai_train_query('SELECT x, claims, years * (i % 9) AS years FROM old', 'claims', '{"exposure": "years"}');

-- Survival: the true curve is exp(-t * exp(3x - 1.5) / 100), though many rows were not seen to end.
SELECT t, avg(abs(bonsai_predict_survival(model('life'), n, t) - exp(-t * exp(3 * x - 1.5) / 100))) < 0.06 AS is_near
FROM new n, unnest('{10, 60, 200}'::float8[]) t GROUP BY 1 ORDER BY 1;
SELECT bool_and(near(bonsai_predict_survival(m, n, bonsai_predict(m, n)), 0.5)) AS half_at_the_median,
       min(bonsai_predict_survival(m, n, 0)) AS at_the_start,
       max(bonsai_predict_survival(m, n, 'infinity')) AS in_the_end
FROM model('life') m, new n;

CREATE TABLE few AS SELECT *, bonsai_predict(model('life'), n) AS median FROM new n WHERE i % 5 = 0;
SELECT near((SELECT (bonsai_evaluate(model('life'), f) ->> 'concordance')::float8 FROM few f),
            avg((sign(b.median - a.median) + 1) / 2)) AS concordance_of_all_pairs
FROM few a JOIN few b ON a.ended AND (a.days < b.days OR a.days = b.days AND NOT b.ended);

-- New customers leave sooner, and have been watched for less long. That must not flatter the old.
CREATE VIEW cohorts AS
SELECT is_new, least(life, watched) AS days, life < watched AS ended
FROM (SELECT i % 2 = 0 AS is_new, -ln((i / 2 % 50 + 0.5) / 50) * (600 - 450 * (1 - i % 2)) AS life,
             (i / 100 + 1) * (25 - 21 * (1 - i % 2)) AS watched
      FROM generate_series(0, 3999) i) drawn;
SELECT t, abs(bonsai_predict_survival(m, '{"is_new": false}'::jsonb, t) - exp(-t / 600.0)) < 0.03 AS is_near
FROM bonsai_train('cohorts', 'days', '{"event": "ended", "n_estimators": 50, "split": "random"}') m,
     unnest('{100, 300, 600}'::int[]) t;

-- Nearly all contracts end at the last time. By Kaplan and Meier, 0.9, 0.8 and 0.02 of them last.
SELECT t, round(bonsai_predict_survival(m, '{"x": 1}'::jsonb, t)::numeric, 2) AS lasts
FROM bonsai_train_query('SELECT i / 50 % 2 AS x, least(i % 50 / 5 + 1, 3) AS years, i % 50 < 49 AS ended
                         FROM generate_series(0, 1999) i', 'years',
                        '{"event": "ended", "n_estimators": 1, "split": "random"}') m, generate_series(1, 3) t;
SELECT bonsai_predict_survival(model('life'), n, -1) FROM new n;
SELECT bonsai_predict_survival(model('plain'), n, 1) FROM new n;
SELECT bonsai_evaluate(model('life'), to_jsonb(n) - 'ended') FROM new n;
SELECT bonsai_to_xgboost(model('life'));
SELECT fit('days', '{"objective": "survival"}');
SELECT fit('days', '{"event": "i"}');
SELECT bonsai_train_query('SELECT x, days, false AS ended FROM old', 'days', '{"event": "ended"}');

-- The metrics are the same from parallel workers, from a temporary file, and as Citus asks for them.
CREATE VIEW judged AS
    SELECT name, kind, key, value::float8
    FROM (SELECT name, kind, bonsai_evaluate(model, n) AS metrics FROM models, new n
          WHERE name IN ('rate', 'life') GROUP BY 1, 2) grouped, jsonb_each_text(metrics);
CREATE TABLE serial AS TABLE judged;
CREATE FUNCTION differing(other regclass, OUT lines bigint, OUT differ bigint) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TEMP TABLE again ON COMMIT DROP AS TABLE %s', other);
    SELECT count(*), count(*) FILTER (WHERE NOT near(a.value, s.value)) INTO lines, differ
    FROM again a JOIN serial s ON (a.name, a.key) = (s.name, s.key) AND a.kind IS NOT DISTINCT FROM s.kind;
END $$;
CREATE VIEW answered AS
    SELECT name, kind, key, value::float8
    FROM (SELECT name, kind, bonsai_evaluate_answers(bonsai_answer(model, n)) AS metrics FROM models, new n
          WHERE name IN ('rate', 'life') GROUP BY 1, 2) grouped, jsonb_each_text(metrics);
SELECT * FROM differing('answered');
SET work_mem = '64kB';
SET enable_sort = off;
SELECT * FROM differing('judged');
RESET work_mem;
RESET enable_sort;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT * FROM differing('judged');
RESET parallel_setup_cost;

-- Each can be continued and retrained, and stays what it was.
SELECT name, bonsai_describe(bonsai_continue(model, 'new', '{"n_estimators": 2}')) - 'validation' - 'options'
                 @> (SELECT jsonb_object_agg(key, value) FROM jsonb_each(bonsai_describe(model))
                     WHERE key IN ('objective', 'exposure', 'event')) AS is_the_same_task
FROM models;
ALTER TABLE everyone ADD PRIMARY KEY (i);
SELECT name, bonsai_save('decide/' || name, model) FROM models WHERE name <> 'plain';
SELECT m.name, outcome, r.metric
FROM models m, bonsai_retrain('decide/' || m.name, 'everyone', bonsai_describe(model) ->> 'label', '{"effort": "fast"}') r
WHERE m.name <> 'plain';
SELECT m.name, d ->> 'exposure' AS exposure, d ->> 'event' AS event, d -> 'options' -> 'intervals' AS intervals
FROM models m, bonsai_describe(bonsai_model('decide/' || m.name, 2)) d WHERE m.name <> 'plain';
SELECT bonsai_drop('decide/' || name) FROM models WHERE name <> 'plain';

DROP SCHEMA decide_numbers CASCADE;
