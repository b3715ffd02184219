-- Writes models.tsv and predictions.tsv into the current folder. Release 1.0 wrote those of
-- format1/ with it, and they are never written again.
SET client_min_messages = error;
\ir rows.sql

CREATE TABLE training AS
SELECT r.*, id / 10 AS query, 1 + id % 3 AS weight, y, y > 8 AS truth, y::int % 4 AS relevance,
       (ARRAY['low', 'mittelgroß', 'high'])[width_bucket(y, ARRAY[7, 10]::float8[]) + 1] AS level,
       (ARRAY[-1, 10, 40])[width_bucket(y, ARRAY[7, 10]::float8[]) + 1] AS number
FROM compat_rows AS r,
     LATERAL (SELECT (1 + small + id % 41 % 5 + coalesce(length(word), 0) + code % 2)::float8) AS s (y)
WHERE id <= 600;

CREATE TABLE models (name text, model bytea);
INSERT INTO models
SELECT name, bonsai_train('training', label, '{"n_estimators": 2, "max_depth": 2, "learning_rate": 0.5,
                                               "features": ["small", "word", "code"]}' || options)
FROM (VALUES ('regression', 'y', '{"weight": "weight", "validation": 0.2}'::jsonb),
             ('mae', 'y', '{"objective": "mae", "grower": "oblivious"}'),
             ('huber', 'y', '{"objective": "huber", "grower": "leafwise"}'),
             ('quantile', 'y', '{"objective": "quantile", "quantile_alpha": 0.8}'),
             ('poisson', 'y', '{"objective": "poisson", "offset": "shift"}'),
             ('gamma', 'y', '{"objective": "gamma"}'),
             ('tweedie', 'y', '{"objective": "tweedie"}'),
             ('binary', 'truth', '{"positive_class": false}'),
             ('multiclass of texts', 'level', '{}'),
             ('multiclass of numbers', 'number', '{"objective": "multiclass"}'),
             ('lambdarank', 'relevance', '{"group": "query"}')) AS v (name, label, options);

-- One model a column, with a label that needs all its parts, so that every kind is split on.
INSERT INTO models
SELECT 'column ' || name,
       bonsai_train_query(format('SELECT %I, (%s)::float8 AS y FROM training', name,
                                 coalesce(label, format('hashtext(coalesce(%I::text, '''')) %% 10', name))),
                          'y',
                          jsonb_build_object('objective', 'regression', 'n_estimators', 2, 'max_depth', 3,
                                             'learning_rate', 1, 'timezone', 'Asia/Tokyo',
                                             'categorical', CASE name WHEN 'code' THEN name END))
FROM unnest('{flag, small, big, single, double, exact, cash, span, clock, word, many, padded, mood,
              token, address, code, day, moment, instant, pair}'::text[]) AS name
LEFT JOIN (VALUES
    ('day', $$extract(isodow FROM day) + extract(day FROM day) / 4 + extract(month FROM day) / 2$$),
    ('moment', $$extract(hour FROM moment) / 4 + extract(isodow FROM moment) + extract(day FROM moment) / 4$$),
    ('instant', $$extract(hour FROM instant AT TIME ZONE 'Asia/Tokyo')$$)) AS v (name, label) USING (name);

-- Imported models use parts of the format that trained ones do not.
\set xgboost `cat ../../fuzz/seeds/xgboost/binary_categories.json`
\set lightgbm `cat ../../fuzz/seeds/lightgbm/multiclass.txt`
INSERT INTO models
VALUES ('xgboost', bonsai_from_xgboost(:'xgboost')), ('lightgbm', bonsai_from_lightgbm(:'lightgbm'));

\ir answers.sql
\copy (SELECT name, translate(encode(model, 'base64'), E'\n', '') FROM models) TO 'models.tsv'
\copy (SELECT * FROM answers ORDER BY name, id) TO 'predictions.tsv'
