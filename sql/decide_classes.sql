-- Thresholds, calibration, partial dependence and a fallback model.
SET client_min_messages = warning;
CREATE SCHEMA decide_classes;
SET search_path = decide_classes, public;
SELECT setseed(0.22);

CREATE TABLE everyone AS
    SELECT *, random() < 1 / (1 + exp(6 - 7 * x - vip::int)) AS left_us, 'g' || floor(2.4 * x + random() / 2) AS grade
    FROM (SELECT i, random() AS x, random() < 0.3 AS vip, nullif('k' || floor(4 * random() ^ 2), 'k3') AS "Kind of",
                 date '2024-01-01' + (3 * random())::int AS day,
                 jsonb_build_object('app', jsonb_build_object('os', 'os' || floor(2 * random()))) AS attrs,
                 ARRAY['t' || i % 3] AS tags
          FROM generate_series(1, 12000) i) drawn;
ALTER TABLE everyone ADD PRIMARY KEY (i);
CREATE VIEW old AS SELECT * FROM everyone WHERE i <= 6000;
CREATE TABLE new AS SELECT * FROM everyone WHERE i > 6000;

CREATE FUNCTION fit(options jsonb) RETURNS bytea
RETURN bonsai_train('old', 'left_us', '{"features": ["x", "vip", "Kind of"], "n_estimators": 40, "max_depth": 3}'::jsonb || options);
CREATE FUNCTION measure(model bytea, metric text) RETURNS float8
RETURN (SELECT bonsai_evaluate(model, n) ->> metric FROM new n)::float8;
CREATE FUNCTION threshold(model bytea) RETURNS float8 RETURN (bonsai_describe(model) ->> 'threshold')::float8;
CREATE TABLE plain AS SELECT fit('{}') AS model;

-- A goal is met on new rows, and costs give about the threshold that theory does.
SELECT abs(measure(fit('{"threshold": {"recall": 0.9}}'), 'recall') - 0.9) < 0.04 AS recall,
       abs(measure(fit('{"threshold": {"precision": 0.65}}'), 'precision') - 0.65) < 0.05 AS precision,
       abs(threshold(fit('{"threshold": {"false_positive": 1, "false_negative": 9}}')) - 0.1) < 0.05 AS costs,
       measure(fit('{"threshold": "F1"}'), 'f1') > measure(model, 'f1') AS f1,
       threshold(fit('{"threshold": 0.25}')) AS given, threshold(model) AS by_default
FROM plain;
SELECT fit('{"threshold": 1.5}');
SELECT fit('{"threshold": {"recall": 0.9, "precision": 0.9}}');
SELECT fit('{"threshold": {"false_positive": 1}}');
SELECT bonsai_train('old', 'x', '{"threshold": 0.5}');

-- The class and the metrics follow the threshold, and nothing else does.
SELECT bool_and(bonsai_predict_class(m, n)::boolean = (bonsai_predict(model, n) >= 0.18)) AS class,
       bool_and(bonsai_predict(m, n) = bonsai_predict(model, n)) AS probability,
       (bonsai_evaluate(m, n) #>> '{confusion, true, true}')::int
           = count(*) FILTER (WHERE left_us AND bonsai_predict(model, n) >= 0.18) AS confusion,
       bonsai_evaluate_answers(bonsai_answer(m, n)) -> 'recall' = bonsai_evaluate(m, n) -> 'recall' AS on_shards
FROM plain, bonsai_set_threshold(model, 0.18) m, new n;
SELECT t, threshold(bonsai_set_threshold(model, t)) FROM plain, unnest('{0, 0.3, 0.3, 1, NULL}'::float8[]) t;
SELECT bonsai_set_threshold(model, 18) FROM plain;
SELECT bonsai_set_threshold(bonsai_train('old', 'x', '{"n_estimators": 1, "features": "vip"}'), 0.5);

-- Class weights shift the probabilities, so calibration leaves them out.
SET client_min_messages = notice;
CREATE TABLE weighted AS
    SELECT calibrate, fit(jsonb_build_object('class_weight', 'balanced', 'calibrate', calibrate, 'device', 'cpu')) AS model
    FROM unnest('{f, t}'::boolean[]) calibrate;
SET client_min_messages = warning;
SELECT calibrate, abs(avg(bonsai_predict(model, n)) - avg(left_us::int)) < 0.02 AS has_the_real_rate
FROM weighted, new n GROUP BY 1 ORDER BY 1;
SELECT measure(w.model, 'logloss') < 1.03 * measure(p.model, 'logloss') AS is_as_good FROM weighted w, plain p WHERE calibrate;
SELECT bool_and(bonsai_predict(w.model, n) = bonsai_predict(m, n)) AS is_as_without_weights
FROM weighted w, fit('{"calibrate": true}') m, new n WHERE calibrate;
SELECT abs(avg((bonsai_predict_proba(m, n) ->> 'k2')::float8) - avg(("Kind of" = 'k2')::int)) < 0.03 AS with_many_classes
FROM bonsai_train('old', 'Kind of', '{"features": "x", "n_estimators": 5, "class_weight": "balanced", "calibrate": true}') m, new n;
SELECT * FROM bonsai_cross_validate('old', 'left_us', '{"features": "x", "calibrate": true}');

-- Retraining chooses by the same rule again, and keeps a threshold that was set.
CREATE FUNCTION retrained(model bytea) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE
    made bytea;
    version integer;
BEGIN
    PERFORM bonsai_save('decide', model);
    version := (bonsai_retrain('decide', 'everyone', 'left_us', '{"n_estimators": 30}')).version;
    made := bonsai_model('decide', version) || '';
    PERFORM bonsai_drop('decide');
    RETURN made;
END $$;
SELECT bonsai_describe(m) -> 'options' -> 'threshold' AS rule, bonsai_describe(m) -> 'options' -> 'calibrate' AS calibrate,
       threshold(m) <> threshold(first) AS is_chosen_again, abs(measure(m, 'recall') - 0.9) < 0.04 AS is_met
FROM fit('{"threshold": {"recall": 0.9}, "class_weight": "balanced", "calibrate": true}') first, retrained(first) m;
SELECT threshold(retrained(bonsai_set_threshold(fit('{"threshold": "f1"}'), 0.125)));

-- Partial dependence is the mean prediction with one value in every row.
CREATE TABLE rich AS
    SELECT label, bonsai_train('old', label, '{"exclude": ["i", "left_us", "grade"], "n_estimators": 8, "split": "random"}') AS model
    FROM unnest('{left_us, grade}'::text[]) label;
CREATE VIEW few AS SELECT * FROM new WHERE i % 10 = 0;
SELECT label, feature, count(*) AS lines, sum(rows) / count(DISTINCT class) AS rows,
       bool_and(abs(prediction - (
           SELECT avg((bonsai_predict_proba(model, jsonb_set(to_jsonb(f), string_to_array(feature, '.'),
                                                             coalesce(to_jsonb(value), 'null'))) ->> class)::float8)
           FROM few f)) < 1e-9) AS is_the_mean
FROM rich, unnest('{x, vip, Kind of, day, attrs.app.os}'::text[]) feature, bonsai_dependence(model, 'few', feature)
GROUP BY 1, 2 ORDER BY 1, 2;
SELECT class, value, rows = (SELECT count(*) FROM few WHERE "Kind of" IS NOT DISTINCT FROM value) AS is_counted
FROM plain, bonsai_dependence(model, 'few', 'kind_of');
CREATE VIEW nobody AS SELECT * FROM new WHERE false;
SELECT count(*) FROM plain, bonsai_dependence(model, 'nobody', 'x');
SELECT * FROM plain, bonsai_dependence(model, 'few', 'day');
SELECT * FROM rich, bonsai_dependence(model, 'few', 'tags');

-- A name without a model falls back to another, but one that may not be read does not.
SELECT bonsai_save('decide/k1', model), bonsai_save('decide/all', bonsai_set_threshold(model, 0.25)) FROM plain;
SELECT "Kind of", threshold(coalesce(bonsai_model_or_null('decide/' || "Kind of"), bonsai_model('decide/all')))
FROM (SELECT DISTINCT "Kind of" FROM new) kinds ORDER BY 1;
SELECT bonsai_model_or_null(repeat('n', 5000)) IS NULL AS too_long;
CREATE ROLE regress_decider;
SET ROLE regress_decider;
SELECT bonsai_model_or_null('decide/k1');
RESET ROLE;
DROP ROLE regress_decider;
SELECT bonsai_drop('decide/k1'), bonsai_drop('decide/all');

SELECT substring(bonsai_report(model, NULL, '{"title": "Q3 <churn>"}') FROM '<h1>.*</h1>') AS title,
       bonsai_report(model, NULL, '{"Title": 1}'::json) = bonsai_report(model, NULL, '{"title": "1"}'::jsonb) AS twins_agree
FROM plain;
SELECT bonsai_report(model, NULL, '{"titel": "Q3"}') FROM plain;

DROP SCHEMA decide_classes CASCADE;
