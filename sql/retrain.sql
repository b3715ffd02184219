-- Which challengers become live.
SET client_min_messages = error;
\set SHOW_CONTEXT never
\pset format unaligned
CREATE SCHEMA retrain;
SET search_path = retrain, public;

CREATE FUNCTION noise(i int, stream int) RETURNS float8 LANGUAGE sql IMMUTABLE
    AS 'SELECT (hashint8(i * 100::bigint + stream) & 1023) / 1024.0';
CREATE TABLE good AS
SELECT i AS id, noise(i, 1) AS a, noise(i, 2) AS b, noise(i, 1) + noise(i, 2) + noise(i, 3) > 1.5 AS y
FROM generate_series(1, 5000) AS i;
CREATE TABLE t (LIKE good, PRIMARY KEY (id));
INSERT INTO t TABLE good;
CREATE PROCEDURE reload() LANGUAGE sql AS 'DELETE FROM t; INSERT INTO t TABLE good';

-- A run without its figures, which depend on the trainer.
CREATE FUNCTION run(name text, rounds int, more jsonb = '{}', source regclass = 't', label text = 'y')
RETURNS TABLE (outcome text, version int, live int, comparison text, reason text) LANGUAGE sql AS $$
    SELECT outcome, version, live_version, comparison, regexp_replace(reason, '-?\d+\.\d+', '#', 'g')
    FROM bonsai_retrain(name, source, label,
                        jsonb_build_object('n_estimators', rounds, 'max_depth', 2) || more)
$$;

SELECT * FROM run('m', 3);
SELECT * FROM run('m', 40);
SELECT * FROM run('m', 1);
SELECT version, live, hold_out FROM bonsai_models WHERE name = 'm' ORDER BY version;

-- The logged scores are those of the held-out rows, and no other row was trained on.
SELECT r.version, abs(r.score - e.score) < 1e-9 AS score, abs(r.live_score - e.live) < 1e-9 AS live,
       r.rows = e.rows AND r.rows BETWEEN 900 AND 1100 AS rows
FROM bonsai_runs AS r, LATERAL (
    SELECT -avg(ln(abs((NOT y)::int - bonsai_predict(bonsai_model('m', r.version), t)))) AS score,
           -avg(ln(abs((NOT y)::int - bonsai_predict(bonsai_model('m', r.live_version), t)))) AS live,
           count(*) AS rows
    FROM t WHERE bonsai_key_hash(ROW(id)) < 0.2) AS e
WHERE name = 'm' AND live_version IS NOT NULL ORDER BY r.id;

-- Beside each is the score of a constant: the rate of the training rows.
SELECT version, abs(r.baseline - e.constant) < 1e-6 AS baseline, r.baseline = m.baseline AS in_version
FROM bonsai_run_scores AS r JOIN bonsai_models AS m USING (name, version), (
    SELECT -avg(ln(abs((NOT y)::int - rate))) AS constant
    FROM t, (SELECT avg(y::int) FROM t WHERE bonsai_key_hash(ROW(id)) >= 0.2) AS training (rate)
    WHERE bonsai_key_hash(ROW(id)) < 0.2) AS e
WHERE name = 'm' ORDER BY version;
CREATE FUNCTION same_trees(model bytea, query text, options jsonb = '{}') RETURNS boolean
LANGUAGE sql AS $$
    SELECT ARRAY(SELECT n::text FROM bonsai_trees(model) AS n) =
           ARRAY(SELECT n::text FROM bonsai_trees(bonsai_train_query(query, 'y',
                     '{"n_estimators": 40, "max_depth": 2}' || options)) AS n)
$$;
SELECT same_trees(bonsai_model('m'), 'SELECT a, b, y FROM t WHERE bonsai_key_hash(ROW(id)) >= 0.2'),
       same_trees(bonsai_model('m'), 'SELECT a, b, y FROM t') AS as_from_all_rows;

-- No update moves a row across, nor does a wider key. The hashes are fixed for good.
UPDATE t SET a = a + 1e-9, b = b + 1e-9;
ALTER TABLE t ALTER id TYPE bigint;
SELECT outcome, comparison FROM run('m', 40);
SELECT count(DISTINCT rows) AS sizes, count(DISTINCT live_score) FILTER (WHERE live_version = 2) AS scores
FROM bonsai_runs WHERE name = 'm';
SELECT bonsai_key_hash(ROW(1)), bonsai_key_hash(ROW('x'::text, date '2024-02-29', NULL::int)),
       bonsai_key_hash(ROW('\x01'::bytea));

-- Broken loads: shuffled labels, on which the challenger wins; swapped labels; a lost feature.
UPDATE t SET y = noise(id::int, 4) > 0.5;
SELECT * FROM run('m', 40);
SELECT score < live_score AS won FROM bonsai_runs WHERE name = 'm' ORDER BY id DESC LIMIT 1;
CALL reload();
UPDATE t SET y = NOT y;
SELECT * FROM run('m', 40);
CALL reload();
UPDATE t SET a = NULL;
SELECT * FROM run('m', 40);
SELECT * FROM run('m', 40, '{"tolerance": 10}');
SELECT bonsai_deploy('m', 5) AS rejected_by_hand, bonsai_deploy('m', 4) AS rolled_back;

-- Where the signal is weak, shuffling hardly moves the loss.
CALL reload();
UPDATE t SET y = a + 4 * noise(id::int, 3) > 2.5;
SELECT outcome FROM run('weak', 40);
UPDATE t SET y = noise(id::int, 4) > 0.5;
SELECT * FROM run('weak', 40);

-- A real change, which the challenger learns as well as the live model knew the old world.
CALL reload();
UPDATE t SET b = 1 - b;
SELECT outcome FROM run('m', 50);
CALL reload();
SELECT bonsai_deploy('m', 4);

-- An error is logged, and changes nothing.
CREATE TABLE before AS TABLE bonsai_models;
SET client_min_messages = warning;
SELECT * FROM run('m', 40, '{"max_dept": 3}');
SELECT * FROM run('m', 40, source => NULL);
SELECT * FROM run('m', 40, label => 'none');
TRUNCATE t;
SELECT outcome FROM run('m', 40);
SET client_min_messages = error;
CALL reload();
SELECT count(*) AS changed FROM (TABLE bonsai_models EXCEPT TABLE before) AS d;
SELECT array_agg(outcome ORDER BY id) FROM bonsai_runs WHERE name = 'm';
SELECT outcome FROM run('never', 1, label => 'none');
SELECT bonsai_model('never');
SELECT * FROM run('m', 1, '{"tolerance": -1}');
SELECT * FROM run('m', 1, '{"keep_versions": 1}');

-- A timeout is not caught.
SET statement_timeout = '200ms';
SELECT * FROM run('m', 100000, '{"learning_rate": 0.0001}');
RESET statement_timeout;

-- Old versions go, the rejected first.
SELECT outcome, version FROM run('m', 1, '{"keep_versions": 4}');
SELECT version, live FROM bonsai_models WHERE name = 'm' ORDER BY version;

-- Without a key, or against a model from elsewhere, the comparison is another and says so.
SELECT * FROM run('no key', 3, '{"exclude": "id"}', 'good');
SELECT * FROM run('no key', 40, '{"exclude": "id"}', 'good');
SELECT * FROM run('no key', 3, '{"exclude": "id"}', 'good');
SELECT bonsai_save('saved', bonsai_train('t', 'y', '{"n_estimators": 3, "validation": 0.3}'));
SELECT * FROM run('saved', 40);
SELECT * FROM run('saved', 40);
SELECT * FROM run('saved', 10, '{"validation": 0.3}');
SELECT bonsai_save('saved', bonsai_train('t', 'y', '{"n_estimators": 3}'));
SELECT * FROM run('saved', 40, '{"exclude": "id", "validation": 0.2}', 'good');
SELECT bonsai_deploy('saved', 5);
SELECT * FROM run('saved', 40);
SELECT bonsai_save('saved', bonsai_from_xgboost(bonsai_to_xgboost(bonsai_model('saved', 1))));
SELECT * FROM run('saved', 40);
SELECT bonsai_save('saved', bonsai_with_label(bonsai_model('saved'), 'y'));
SELECT * FROM run('saved', 40);

-- The live model's column has gone.
CREATE TABLE narrow (id int PRIMARY KEY, total float8, y boolean);
INSERT INTO narrow SELECT id, a + b, y FROM good;
SELECT outcome FROM run('narrow', 3);
SELECT * FROM run('narrow', 40, source => 'narrow');

-- The rule is stored with the name. Its column is no feature.
CREATE VIEW visits AS
SELECT id / 10 AS customer, date '2020-01-01' + id / 50 AS day, id % 4 = 0 AS is_test, a, b, y FROM good;
SELECT outcome FROM run('by', 3, '{"validation": {"by": "customer", "fraction": 0.3}, "exclude": ["day", "is_test"]}', 'visits');
SELECT outcome, comparison FROM run('by', 40, '{"exclude": ["day", "is_test"]}', 'visits');
SELECT same_trees(bonsai_model('by'), 'SELECT a, b, y FROM visits WHERE bonsai_key_hash(ROW(customer)) >= 0.3');
SELECT outcome, reason FROM run('by', 40);
SELECT outcome, comparison FROM run('by', 40, '{"validation": {"column": "is_test"}, "features": ["a", "b"]}', 'visits');
SELECT same_trees(bonsai_model('by', 3), 'SELECT a, b, y FROM visits WHERE NOT is_test');

-- Early stopping takes its own rows from those that are left.
SELECT outcome FROM run('stop', 40, '{"early_stopping_rounds": 2}');
SELECT same_trees(bonsai_model('stop'), 'SELECT * FROM t WHERE bonsai_key_hash(ROW(id)) >= 0.2',
                  '{"early_stopping_rounds": 2, "validation": 0.2}');

-- By the latest rows, the version that goes live is refitted on them too. Its score is from before.
CREATE TABLE days AS SELECT day, a, b, y FROM visits WHERE day < date '2020-01-01' + 90;
\set latest '{"validation": {"latest": "day", "fraction": 0.2}, "features": ["a", "b"]}'
SELECT * FROM run('latest', 40, :'latest', 'days');
SELECT same_trees(bonsai_model('latest'), 'SELECT a, b, y FROM days');
SELECT abs(score - (bonsai_evaluate(model, d) -> 'logloss')::float8) < 1e-9 AS from_before
FROM bonsai_runs, days AS d,
     bonsai_train_query($$SELECT a, b, y FROM days WHERE day < date '2020-01-01' + 72$$, 'y',
                        '{"n_estimators": 40, "max_depth": 2}') AS model
WHERE name = 'latest' AND day >= date '2020-01-01' + 72 GROUP BY score;

-- The next comparison is on rows that neither saw. Where they are too few, the guards decide,
-- unless the options have changed.
INSERT INTO days SELECT day, a, b, y FROM visits WHERE day - date '2020-01-01' BETWEEN 90 AND 95;
SELECT * FROM run('latest', 40, '{"features": ["a", "b"]}', 'days');
INSERT INTO days SELECT day, a, b, y FROM visits WHERE day - date '2020-01-01' = 96;
SELECT * FROM run('latest', 40, '{"features": ["a", "b"]}', 'days');
SELECT * FROM run('latest', 1, '{"features": ["a", "b"]}', 'days');
SELECT array_agg(rows ORDER BY id) FROM bonsai_runs WHERE name = 'latest';

-- A key of several columns; queries that stay whole.
CREATE TABLE docs (query int, doc int, a float8, grade int, PRIMARY KEY (query, doc));
INSERT INTO docs SELECT id / 10, id % 10, a, 2 * a + b FROM good;
SELECT outcome FROM run('pair', 3, source => 'docs', label => 'grade');
SELECT outcome FROM run('rank', 3, '{"group": "query"}', 'docs', 'grade');
SELECT outcome, comparison FROM run('rank', 3, source => 'docs', label => 'grade');
SELECT name, objective, metric, hold_out FROM bonsai_models WHERE name IN ('pair', 'rank') AND live ORDER BY name;

-- The meaning is inherited, and a change of it is never promoted.
CREATE TABLE pets (id int PRIMARY KEY, a float8, kind text, legs int);
INSERT INTO pets SELECT id, a, CASE WHEN y THEN 'cat' ELSE 'dog' END, 3 * a FROM good;
SELECT outcome FROM run('pet', 3, '{"positive_class": "cat", "metric": "auc", "class_weight": "balanced"}', 'pets', 'kind');
SELECT outcome FROM run('pet', 3, source => 'pets', label => 'kind');
SELECT version, metric, d ->> 'positive_class' AS positive, d #>> '{options,class_weight}' AS weights
FROM bonsai_models, bonsai_describe(bonsai_model(name)) AS d WHERE name = 'pet' AND live;
SELECT * FROM run('pet', 9, '{"positive_class": "dog"}', 'pets', 'kind');
UPDATE pets SET kind = 'Dog' WHERE kind = 'dog';
SELECT * FROM run('pet', 9, source => 'pets', label => 'kind');
SELECT outcome FROM run('legs', 3, '{"objective": "multiclass"}', 'pets', 'legs');
SELECT outcome FROM run('legs', 9, source => 'pets', label => 'legs');
SELECT * FROM run('legs', 9, '{"objective": "poisson"}', 'pets', 'legs');
SELECT outcome FROM run('p90', 3, '{"objective": "quantile", "alpha": 0.9}', 'pets', 'a');
SELECT outcome, comparison FROM run('p90', 9, source => 'pets', label => 'a');
UPDATE pets SET legs = 8 WHERE id % 9 = 0;
SELECT * FROM run('legs', 9, source => 'pets', label => 'legs');

-- A label that has become one value is easy to predict, and no improvement.
UPDATE docs SET grade = 5;
SELECT * FROM run('pair', 3, source => 'docs', label => 'grade');

-- Other paths are other features, so the two are compared.
CREATE TABLE nested (id int PRIMARY KEY, j jsonb, y float8, years float8, claims float8, ended boolean);
INSERT INTO nested
SELECT id, jsonb_build_object('a', a, 'b', b), a + noise(id, 4) / 10, 0.1 + b, floor(4 * a * b), noise(id, 5) < 0.8
FROM good WHERE id <= 2000;
SELECT bonsai_save('paths', bonsai_train('nested', 'y', '{"n_estimators": 20, "max_depth": 2, "validation": 0.2,
                                                          "features": ["j.a"]}'::json));
SELECT * FROM run('paths', 20, '{"features": ["j.b"], "validation": 0.2}', 'nested');

-- The live version's intervals are kept.
SELECT outcome FROM run('paths', 60, '{"features": ["j.a"], "validation": 0.2}', 'nested');
SELECT (i).lower < (i).upper AS has_intervals
FROM (SELECT bonsai_predict_interval(bonsai_model('paths'), n) AS i FROM nested n WHERE id = 1) AS s;

-- An exposure and an event are guarded as the features are.
\set rate '{"features": "j", "exposure": "years"}'
\set life '{"features": "j", "event": "ended"}'
SELECT a.outcome, b.outcome FROM run('rate', 5, :'rate', 'nested', 'claims') a, run('life', 5, :'life', 'nested') b;
SELECT a.outcome, b.outcome FROM run('rate', 5, :'rate', 'nested', 'claims') a, run('life', 5, :'life', 'nested') b;
UPDATE nested SET years = years * 365, ended = NOT ended;
SELECT * FROM run('rate', 5, :'rate', 'nested', 'claims');
SELECT * FROM run('life', 5, :'life', 'nested');

SELECT outcome, scheduled FROM bonsai_retrain('text', 't', 'y', '<"n_estimators": 1, "scheduled": true>'::text);
\set VERBOSITY terse
SELECT bonsai_schedule('m', '0 3 * * *', 't', 'yy');
SELECT bonsai_schedule('m', '0 3 * * *', 't', 'y');
SELECT bonsai_unschedule('m');

SELECT count(bonsai_drop(name)) FROM (SELECT DISTINCT name FROM bonsai_runs) AS n;
DROP SCHEMA retrain CASCADE;
