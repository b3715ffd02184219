-- Each objective learns what it says, and each form of validation holds out what it says.
SET client_min_messages = error;
CREATE SCHEMA train_objectives;
SET search_path = train_objectives, public;
\set ample '''{"n_estimators": 60, "learning_rate": 0.3}'''

-- Four segments with skewed labels, so that mean, median and quantile all differ.
CREATE TABLE skewed AS
SELECT i % 4 AS x, (1 + i % 4) * (1 + (i / 4 % 100) ^ 3 / 1e4)::float8 AS y
FROM generate_series(1, 2000) AS i;
CREATE TABLE truth AS
SELECT x, avg(y) AS mean, percentile_cont(0.5) WITHIN GROUP (ORDER BY y) AS median,
       percentile_cont(0.9) WITHIN GROUP (ORDER BY y) AS high
FROM skewed GROUP BY x;

SELECT options, target,
       bool_and(abs(bonsai_predict(model, r) / (to_jsonb(r) ->> target)::float8 - 1) < 0.06) AS found
FROM (VALUES ('{}'::jsonb, 'mean'),
             ('{"objective": "poisson"}', 'mean'),
             ('{"objective": "gamma"}', 'mean'),
             ('{"objective": "tweedie"}', 'mean'),
             ('{"objective": "huber", "huber_delta": 1000}', 'mean'),
             ('{"objective": "mae"}', 'median'),
             ('{"objective": "quantile", "quantile_alpha": 0.9}', 'high')) AS v (options, target),
     bonsai_train('skewed', 'y', :ample || options) AS model, truth AS r
GROUP BY 1, 2 ORDER BY 1, 2;

-- A weight counts a row that many times, and an offset is added when scoring too.
SELECT round(bonsai_predict(model, '{"x": 0}'::jsonb)::numeric, 2) AS weighted_mean
FROM bonsai_train_query('SELECT 0 AS x, i % 2 * 10 AS y, 1 + i % 2 * 3 AS w
                         FROM generate_series(1, 100) AS i', 'y', :ample || '{"weight": "w"}'::jsonb)
     AS model;
SELECT round(bonsai_predict(model, jsonb_build_object('x', 1, 'o', ln(100)))) AS claims_in_100_years
FROM bonsai_train_query('SELECT i % 2 AS x, ln(1 + i % 5) AS o, (1 + i % 2) * (1 + i % 5) AS y
                         FROM generate_series(1, 500) AS i', 'y',
                        :ample || '{"objective": "poisson", "offset": "o"}'::jsonb) AS model;

-- The objective is inferred from the label.
SELECT label, d ->> 'objective' AS objective, d ->> 'positive_class' AS positive
FROM unnest(ARRAY['x > 1', 'x % 2', 'x % 2 + 1', 'chr(65 + x % 2 * 32)', 'chr(65 + x)']) AS label,
     bonsai_describe(bonsai_train_query(format('SELECT x, %s AS y FROM skewed', label), 'y',
                                        '{"n_estimators": 1}')) AS d;

-- Ranking: a query's rows lie anywhere, and its ids may be too large for a float8 to tell apart.
CREATE TABLE results AS
SELECT 4611686018427387904 + i % 50 AS query, i / 50 % 4 + i % 50 % 2 * 4 AS x, i / 50 % 4 AS y
FROM generate_series(0, 599) AS i;
SELECT bonsai_describe(model) ->> 'objective' AS objective,
       (SELECT count(*) FROM results AS p JOIN results AS q USING (query)
        WHERE p.y > q.y AND bonsai_predict(model, p) <= bonsai_predict(model, q)) AS misordered,
       model = bonsai_train_query('SELECT query::text, x, y FROM results', 'y',
                                  :ample || '{"group": "query"}'::jsonb) AS same_as_text
FROM bonsai_train('results', 'y', :ample || '{"group": "query"}'::jsonb) AS model;

-- Early stopping on noise: the model ends at its best round, whose metric is the stored one.
CREATE TABLE noise AS
SELECT i AS id, hashint4(i) AS x, hashint4(-i) % 100 AS y, i % 4 = 0 AS is_test, i / 100 AS customer,
       date '2024-01-01' + i / 10 AS day
FROM generate_series(0, 999) AS i;
SELECT (d ->> 'trees')::int < 100 AS stopped, d #> '{validation,rows}' AS held_out,
       abs((d #>> '{validation,score}')::float8 /
           (SELECT sqrt(avg((bonsai_predict(model, r) - y) ^ 2)) FROM noise AS r WHERE is_test) - 1)
           < 1e-6 AS score_holds
FROM bonsai_train('noise', 'y', '{"features": "x", "n_estimators": 500, "early_stopping_rounds": 10,
                                  "validation": {"column": "is_test"}}') AS model,
     bonsai_describe(model) AS d;

-- Whole customers, of 100 rows each; and the latest fifth.
SELECT (d #>> '{validation,rows}')::int % 100 AS split_customers, d -> 'features' AS features
FROM bonsai_describe(bonsai_train('noise', 'y', '{"n_estimators": 2, "exclude": ["id", "is_test"],
                                  "validation": {"fraction": 0.4, "by": "customer"}}')) AS d;
SELECT bonsai_describe(model) #> '{validation,rows}' AS held_out,
       bonsai_predict(model, ARRAY[999]::float8[]) < 800 AS never_saw_the_latest
FROM bonsai_train_query('SELECT id AS x, day, id AS y FROM noise', 'y',
                        :ample || '{"validation": {"fraction": 0.2, "latest": "day"}}'::jsonb) AS model;

-- A table sorted by its label has both classes on both sides, and the same split in any order.
CREATE TABLE sorted AS SELECT i AS x, i >= 500 AS y FROM generate_series(0, 999) AS i;
\set auc '''{"n_estimators": 10, "validation": 0.2, "metric": "auc"}'''
CREATE TABLE m AS SELECT bonsai_train('sorted', 'y', :auc) AS model;
CREATE INDEX scattered ON sorted (hashint4(x));
CLUSTER sorted USING scattered;
SELECT (bonsai_describe(model) #>> '{validation,score}')::float8 > 0.98 AS separates,
       bonsai_train('sorted', 'y', :auc) = model AS same_after_cluster
FROM m;

-- Option "classes" insists on a set of classes.
SELECT bonsai_describe(bonsai_train('sorted', 'y', '{"n_estimators": 1, "classes": [true, false]}'))
       -> 'classes' AS classes;
SELECT bonsai_train_query('SELECT x, x % 3 AS y FROM sorted', 'y',
                          '{"objective": "multiclass", "classes": ["0", "1", "2", "3"]}');
SELECT bonsai_train('sorted', 'y', '{"positive_class": "maybe"}');
SELECT bonsai_train('noise', 'y', '{"objective": "poisson"}');

DROP SCHEMA train_objectives CASCADE;
