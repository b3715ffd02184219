-- Adding trees to a model.
SET client_min_messages = error;
CREATE SCHEMA train_continue;
SET search_path = train_continue, public;

CREATE TABLE t AS
SELECT i % 10 AS a, 'k' || i % 7 AS k, date '2024-01-01' + i % 60 AS day, ARRAY[i % 3, i % 4] AS pair,
       1 + i % 2 AS w, (i % 10 * 2 + i % 7 * 3 + i % 3)::float8 AS y
FROM generate_series(1, 1000) AS i;
CREATE FUNCTION error(model bytea) RETURNS float8
LANGUAGE sql AS 'SELECT sqrt(avg((bonsai_predict(model, t) - y) ^ 2)) FROM t';

\set settings '''{"learning_rate": 0.2, "max_depth": 3, "weight": "w", "monotone": {"a": 1}}''::jsonb'
CREATE TABLE m AS SELECT bonsai_train('t', 'y', :settings || '{"n_estimators": 5}') AS first;
ALTER TABLE m ADD second bytea;
UPDATE m SET second = bonsai_continue(first, 't', '{"n_estimators": 5}');

-- Five rounds and five more are as good as ten, under the same settings.
SELECT d -> 'trees' AS trees, d -> 'weight' AS weight, d #> '{options,learning_rate}' AS rate,
       d #> '{options,monotone}' AS monotone, error(second) < error(first) / 2 AS better,
       abs(error(second) / error(bonsai_train('t', 'y', :settings || '{"n_estimators": 10}')) - 1)
           < 0.05 AS like_ten
FROM m, bonsai_describe(second) AS d;

-- Columns go by name, and the text twin and scan workers change nothing.
CREATE VIEW rearranged AS SELECT y, w, 0 AS extra, pair, day, k, a FROM t;
SELECT bonsai_continue(first, 'rearranged', '<"n_estimators": 5, "scan_workers": 2>') = second AS same
FROM m;

-- Settings can be overridden, and null takes one away.
SELECT d -> 'weight' AS weight, d #> '{options,learning_rate}' AS rate,
       d #> '{options,max_depth}' AS depth
FROM m, bonsai_describe(bonsai_continue(first, 't', '{"n_estimators": 1, "eta": 0.5,
                                                      "weight": null}')) AS d;

-- With no options, rounds are chosen; a label may have moved.
SELECT error(bonsai_continue(first, 't')) < error(first) AS better FROM m;
CREATE VIEW renamed AS SELECT a, k, day, pair, w, y AS target FROM t;
SELECT bonsai_describe(bonsai_continue(first, 'renamed', '{"n_estimators": 1, "label": "target"}'))
       -> 'label' AS label
FROM m;

-- A model's meaning stays.
CREATE VIEW two AS SELECT a, CASE WHEN a > 4 THEN 'churned' ELSE 'stayed' END AS y FROM t;
CREATE VIEW three AS SELECT a, CASE WHEN a = 0 THEN 'paused' ELSE y END AS y FROM two;
CREATE TABLE c AS
SELECT bonsai_train('two', 'y', '{"n_estimators": 2, "positive_class": "churned"}') AS model;
SELECT bonsai_describe(bonsai_continue(model, 'two', '{"n_estimators": 2}')) -> 'positive_class'
       AS positive
FROM c;
SELECT bonsai_continue(model, 'three') FROM c;
SELECT bonsai_continue(first, 't', '{"objective": "poisson"}') FROM m;

CREATE VIEW lacking AS SELECT a, day, pair, w, y FROM t;
CREATE VIEW longer AS SELECT a, k, day, pair || 1 AS pair, w, y FROM t;
SELECT bonsai_continue(first, 'lacking') FROM m;
SELECT bonsai_continue(first, 'longer') FROM m;
SELECT bonsai_continue(first, 'renamed') FROM m;
SELECT bonsai_continue(first, 't', '{"exclude": "k"}') FROM m;
SELECT bonsai_continue(first, 't', '{"timezone": "Asia/Tokyo"}') FROM m;
SELECT bonsai_continue(first, 't', '{"monotone": {"day": 1}}') FROM m;
SELECT bonsai_continue(bonsai_train('t', 'y', '{"objective": "quantile", "n_estimators": 1}'), 't',
                       '{"quantile_alpha": 0.9}');
SELECT bonsai_continue('not a model', 't');
SELECT bonsai_continue(NULL, 't');

DROP SCHEMA train_continue CASCADE;
