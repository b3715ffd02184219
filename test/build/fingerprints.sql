-- Prints hashes of models of every objective, and of their predictions, to compare two builds by.
SET client_min_messages = error;
BEGIN;
\ir ../compat/rows.sql

CREATE TABLE training AS
SELECT r.*, id / 10 AS query, 1 + id % 3 / 7::float8 AS weight, id * 1e-310::float8 AS subnormal,
       y, y > 8 AS truth, y::int % 4 AS relevance, 'level ' || y::int % 3 AS level
FROM compat_rows AS r,
     LATERAL (SELECT 1 + small + id % 41 / 9::float8 + coalesce(length(word), 0) + id / 200) AS s (y);

CREATE TABLE models AS
SELECT label, options,
       bonsai_train('training', label,
                    options || '{"device": "cpu", "n_estimators": 20, "features": ["small", "single",
                        "double", "exact", "span", "word", "many", "instant", "pair", "subnormal"]}') AS model
FROM (VALUES ('y', '{"weight": "weight", "validation": 0.2}'::jsonb),
             ('y', '{"objective": "mae", "grower": "oblivious"}'),
             ('y', '{"objective": "huber", "grower": "leafwise"}'),
             ('y', '{"objective": "quantile", "quantile_alpha": 0.8}'),
             ('y', '{"objective": "poisson", "offset": "shift"}'),
             ('y', '{"objective": "gamma", "subsample": 0.7}'),
             ('y', '{"objective": "tweedie"}'),
             ('truth', '{}'),
             ('level', '{}'),
             ('relevance', '{"group": "query"}')) AS v (label, options);

SELECT label, options, md5(model),
       (SELECT md5(string_agg(concat(bonsai_predict_raw(model, t),
                                     CASE label WHEN 'level' THEN bonsai_predict_proba(model, t)::text
                                                ELSE bonsai_predict(model, t)::text END,
                                     ARRAY(SELECT contribution FROM bonsai_explain(model, t))),
                              ' ' ORDER BY id))
        FROM training AS t WHERE id % 5 = 0)
FROM models;
ROLLBACK;
