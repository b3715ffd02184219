-- Options: their spellings, their effects and their errors.
SET client_min_messages = error;
CREATE SCHEMA train_options;
SET search_path = train_options, public;

CREATE TABLE t AS
SELECT i AS id, (i % 10)::float8 AS a, (i * 7 % 13)::float8 AS b, i % 37 AS c,
       (i % 10 + i * 7 % 13 * (i % 37 / 20) + hashint4(i) % 4)::float8 + 4 AS y
FROM generate_series(1, 600) AS i;
CREATE VIEW classed AS SELECT a, b, c, y > 13 AS y FROM t;

CREATE FUNCTION trained(options jsonb, source regclass DEFAULT 't') RETURNS bytea LANGUAGE sql AS $$
    SELECT bonsai_train(source, 'y', CASE WHEN options::text ~ 'n_estimators|num_boost|num_iter'
                                          THEN options ELSE options || '{"n_estimators": 5}' END)
$$;
CREATE FUNCTION predictions(options jsonb, source regclass DEFAULT 't') RETURNS float8[]
LANGUAGE sql AS $$
    SELECT array_agg(bonsai_predict(model, t) ORDER BY id) FROM trained(options, source) AS model, t
$$;

-- Other spellings give the same bytes.
SELECT spelt, trained(spelt) = trained(plain) AS same FROM (VALUES
    ('{"n_estimators": "7", "max_depth": 3.0, "learning_rate": "1e-1", "device": "CPU"}'::jsonb,
     '{"n_estimators": 7, "max_depth": 3, "learning_rate": 0.1}'::jsonb),
    ('{"features": "A", "weight": "ID", "max_bin": null}', '{"features": ["a"], "weight": "id"}'),
    ('{"exclude": "id"}', '{"features": ["a", "b", "c"]}'),
    ('{"eta": 0.2, "learning_rate": 0.2}', '{"learning_rate": 0.2}'),
    ('{"max_depth": -1, "num_leaves": 8}', '{"max_depth": 0, "max_leaves": 8, "grower": "leafwise"}'),
    ('{"num_leaves": 8, "grower": "depthwise"}', '{"max_leaves": 8, "grower": "depthwise"}'),
    ('{"boosting": "dart"}', '{"dart_drop_rate": 0.1}'),
    ('{"boosting": "gbdt", "drop_rate": 0.3}', '{}'),
    ('{"boosting_type": "goss", "top_rate": 0.3}', '{"sampling": "goss", "goss_top_rate": 0.3}'),
    ('{"bagging_fraction": 0.5, "bagging_freq": 0}', '{}'),
    ('{"objective": "quantile", "alpha": 0.9}', '{"objective": "quantile", "quantile_alpha": 0.9}'),
    ('{"monotone_constraints": "(0,1,0,-1)"}', '{"monotone": {"c": -1, "a": 1, "b": 0}}'),
    ('{"interaction_constraints": "[3,1],[2]"}', '{"interactions": [["b"], ["a", "c"]]}'),
    ('{"categorical_feature": [3, 1]}', '{"categorical": ["a", "c"]}'),
    ('{"validation": {"fraction": "0.25"}, "eval_metric": ["rmse", "l1"]}',
     '{"validation": 0.25, "metric": "mae"}'),
    ('{"group": "a", "metric": "ndcg@3"}', '{"group": "a", "metric": "ndcg", "ndcg_at": 3}')
) AS v (spelt, plain);

SELECT spelt, trained(spelt, 'classed') = trained(plain, 'classed') AS same FROM (VALUES
    ('{"is_unbalance": true}'::jsonb, '{"class_weight": "balanced"}'::jsonb),
    ('{"class_weight": {"1": 3}}', '{"class_weight": {"true": 3.0}}'),
    ('{"positive_class": "f"}', '{"positive_class": false}')
) AS v (spelt, plain);

-- Parameter sets as they are pasted from XGBoost and from LightGBM.
SELECT trained('{"objective": "binary:logistic", "booster": "gbtree", "tree_method": "hist",
                 "eta": 0.3, "num_boost_round": 6, "max_depth": 4, "gamma": 0.1, "lambda": 2,
                 "alpha": 0.5, "subsample": 0.8, "colsample_bytree": 0.7, "colsample_bylevel": 1,
                 "min_child_weight": 2, "nthread": -1, "verbosity": 0, "random_state": 7,
                 "base_score": null, "missing": "NaN", "gpu_id": -1}', 'classed') = model AS xgboost,
       trained('{"objective": "binary", "boosting_type": "gbdt", "shrinkage_rate": 0.3,
                 "num_iterations": 6, "max_depth": 4, "min_gain_to_split": 0.1, "lambda_l2": 2,
                 "lambda_l1": 0.5, "bagging_fraction": 0.8, "bagging_freq": 1,
                 "feature_fraction": 0.7, "min_sum_hessian_in_leaf": 2, "num_threads": 0,
                 "verbose": -1, "seed": 7, "force_col_wise": true, "cat_smooth": 10.0,
                 "is_unbalance": false, "metric": "None"}', 'classed') = model AS lightgbm
FROM trained('{"objective": "binary", "learning_rate": 0.3, "n_estimators": 6, "max_depth": 4,
               "min_split_gain": 0.1, "reg_lambda": 2, "reg_alpha": 0.5, "subsample": 0.8,
               "colsample_bytree": 0.7, "min_child_weight": 2, "seed": 7}', 'classed') AS model;

-- Each option changes what the model predicts.
SELECT option, predictions(beside || option) <> predictions(beside) AS matters FROM (VALUES
    ('{"n_estimators": 6}'::jsonb, '{}'::jsonb),
    ('{"learning_rate": 0.77}', '{}'),
    ('{"max_depth": 1}', '{}'),
    ('{"max_bin": 4}', '{}'),
    ('{"grower": "oblivious"}', '{"grower": "depthwise"}'),
    ('{"max_leaves": 3}', '{"grower": "leafwise"}'),
    ('{"min_samples_leaf": 200}', '{}'),
    ('{"min_child_weight": 200}', '{}'),
    ('{"min_split_gain": 500}', '{}'),
    ('{"reg_lambda": 100}', '{}'),
    ('{"reg_alpha": 100}', '{}'),
    ('{"max_delta_step": 0.1}', '{}'),
    ('{"subsample": 0.3}', '{}'),
    ('{"seed": 9007199254740993}', '{"subsample": 0.3, "seed": 9007199254740992}'),
    ('{"sampling": "goss"}', '{"n_estimators": 20, "learning_rate": 0.5}'),
    ('{"goss_top_rate": 0.5}', '{"sampling": "goss", "n_estimators": 20, "learning_rate": 0.5}'),
    ('{"goss_other_rate": 0.5}', '{"sampling": "goss", "n_estimators": 20, "learning_rate": 0.5}'),
    ('{"colsample_bytree": 0.3}', '{}'),
    ('{"colsample_bynode": 0.3}', '{}'),
    ('{"dart_drop_rate": 0.8}', '{}'),
    ('{"monotone": {"a": -1}}', '{}'),
    ('{"interactions": [["a"], ["b"], ["c"], ["id"]]}', '{}'),
    ('{"categorical": "c"}', '{}'),
    ('{"weight": "id"}', '{"features": ["a", "b", "c"]}'),
    ('{"offset": "a"}', '{"features": ["b", "c"]}'),
    ('{"validation": 0.5}', '{}'),
    ('{"quantile_alpha": 0.1}', '{"objective": "quantile"}'),
    ('{"huber_delta": 0.01}', '{"objective": "huber"}'),
    ('{"tweedie_variance_power": 1.1}', '{"objective": "tweedie"}')
) AS v (option, beside);
SELECT option, predictions(option, 'classed') <> predictions('{}', 'classed') AS matters
FROM unnest(ARRAY['{"class_weight": "balanced"}', '{"class_weight": {"false": 5}}',
                  '{"scale_pos_weight": 5}', '{"positive_class": false}']::jsonb[]) AS option;

-- What is refused, and how.
CREATE FUNCTION refusal(options text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    PERFORM bonsai_train('t', 'y', options);
    RETURN 'trained';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;

    -- The list of devices differs between machines.
    RETURN concat_ws(E'\n    ', SQLSTATE || ' ' || SQLERRM,
                     CASE WHEN detail !~ '^$|^There are no devices|^The devices are' THEN detail END,
                     nullif(hint, ''));
END
$$;
\pset format unaligned
\pset tuples_only on
SELECT options || E'\n    ' || refusal(options) FROM unnest(ARRAY[
    '{"max_dept": 3}',
    '{"num_boost_rounds": 3}',
    '{"zzz": 3}',
    '{"exclude": ["idd"]}',
    '{"features": "a, b"}',
    '{"features": []}',
    '{"features": ["a", "y"]}',
    '{"features": [["a"]]}',
    '{"exclude": ["id", "a", "b", "c"]}',
    '{"weight": ["a"]}',
    '{"label": "a"}',
    '[1]',
    '{"max_depth": 3',
    '{"max_depth": 2.5}',
    '{"max_depth": 65}',
    '{"n_estimators": 0}',
    '{"n_estimators": "many"}',
    '{"learning_rate": 0}',
    '{"subsample": "NaN"}',
    '{"reg_lambda": -1}',
    '{"quantile_alpha": 1}',
    '{"seed": 1e30}',
    '{"objective": "poison"}',
    '{"grower": 1}',
    '{"metric": "auc", "validation": 0.2}',
    '{"timezone": "Mars/Olympus"}',
    '{"eta": 0.1, "learning_rate": 0.2}',
    '{"boosting": "goss", "sampling": "uniform"}',
    '{"booster": "gblinear"}',
    '{"colsample_bylevel": 0.5}',
    '{"linear_tree": true}',
    '{"categorical": "y"}',
    '{"monotone": {"a": 2}}',
    '{"monotone": [1, 0]}',
    '{"monotone": {"a": 1}, "exclude": "a"}',
    '{"interactions": ["a", "b"]}',
    '{"interactions": [[0, 4]]}',
    '{"validation": 1}',
    '{"validation": {"fraction": 0.2, "lates": "id"}}',
    '{"validation": {"fraction": 0.2, "column": "a"}}',
    '{"class_weight": [1, 2]}',
    '{"class_weight": {"1": -2}}',
    '{"classes": ["a", "a"]}',
    '{"device": "tpu"}',
    '{"device": "cpu", "device_ids": [0]}',
    '{"device": "cuda", "shards": 2}',
    '{"device_ids": [99]}',
    '{"device": "cuda:99"}',
    '{"device_ids": [-1]}',
    '{"device_ids": []}',
    '{"device_ids": ["first"]}'
]) AS options;

-- Early stopping says so when it has no rows to stop on.
CREATE TABLE line AS SELECT i % 50 AS x, i % 50 + i % 7 AS y FROM generate_series(1, 350) AS i;
SET client_min_messages = notice;
SELECT bonsai_describe(bonsai_train('line', 'y', options || '{"device": "cpu", "threads": 1}')) -> 'trees'
FROM unnest(ARRAY['{"n_estimators": 200, "early_stopping_rounds": 2}',
                  '{"n_estimators": 200, "early_stopping_rounds": 2, "validation": 0.2}']::jsonb[]) AS options;
SET client_min_messages = error;

DROP SCHEMA train_options CASCADE;
