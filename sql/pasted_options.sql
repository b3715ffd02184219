-- Options as they are pasted from Python, and keys that mean something else to a peer.
SET client_min_messages = error;
CREATE SCHEMA pasted_options;
SET search_path = pasted_options, public;

CREATE TABLE t AS
SELECT i % 11 AS a, i % 7 AS "it's (None)", (i % 11 + i % 7 > 9)::int AS y
FROM generate_series(1, 200) AS i;

SELECT bonsai_train('t', 'y', spelt) = bonsai_train('t', 'y', plain) AS same FROM (VALUES
    ('{"n_estimators": 2, "callbacks": null, "feature_types": null, "missing": NaN}',
     '{"n_estimators": 2}'),
    ('{"version": [3, 5, 0], "learner": {"learner_train_param": {"base_score": "[]"},
         "generic_param": {"rng_state": "0 1 1812433255"},
         "gradient_booster": {"name": "gbtree", "gbtree_model_param": {"num_trees": "2"},
                              "tree_train_param": {"max_cat_to_onehot": "4294967295",
                                                   "multi_projection_ratio": "1"}}}}',
     '{"n_estimators": 2}'),
    ('{"n_estimators": 2, "a_key_of_a_later_release": null}', '{"n_estimators": 2}'),
    ($${'n_estimators': np.int64(2), 'missing': nan, 'seed': None, 'linear_tree': False}$$,
     '{"n_estimators": 2}'),
    ($${'n_estimators': 2, 'features': ('it\'s (None)',), 'class_weight': {0: 1, 1: 2.5}}$$,
     $${"n_estimators": 2, "features": "it's (None)", "class_weight": {"0": 1, "1": 2.5}}$$),
    ('{"n_estimators": 2, "metric": ["binary"]}', '{"n_estimators": 2, "metric": "logloss"}'),
    ('{"n_estimators": 2, "metric": "auc,binary_error"}', '{"n_estimators": 2, "metric": "auc"}'),
    ('{"n_estimators": 2, "feature_types": ["q", "c"]}', '{"n_estimators": 2, "categorical": [1]}'),
    ('{"n_estimators": 2, "alpha": 0.9, "lambda_l1": 2}', '{"n_estimators": 2, "reg_alpha": 2}'),
    ('{"n_estimators": 2, "objective": "l2", "is_unbalance": true, "tweedie_variance_power": 1.5}',
     '{"n_estimators": 2, "objective": "regression"}'),
    ('{"version": [1, 7, 6], "learner": {"gradient_booster": {"name": "gbtree",
         "gbtree_model_param": {"num_trees": "2"},
         "updater": {"grow_colmaker": {"train_param": {"max_depth": "1"}}}}}}',
     '{"n_estimators": 2, "max_depth": 1}')
) AS v (spelt, plain);

-- The options are read before any row, so an empty table shows what is said of them and no more.
CREATE TABLE no_rows (a int, y text);
CREATE FUNCTION try(options text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    PERFORM bonsai_train('no_rows', 'y', options);
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN CASE WHEN SQLERRM ~ 'option|json' THEN concat_ws(E'\n    ', SQLERRM, nullif(hint, ''))
                ELSE 'accepted' END;
END
$$;
\pset format unaligned
\pset tuples_only on
SET client_min_messages = notice;

SELECT try('{"drop_rate": 0.2}');
SELECT try('{"booster": "gbtree", "rate_drop": 0.2}');
SELECT try('{"objective": "regression", "alpha": 0.9}');
SELECT try('{"objective": "multiclass", "is_unbalance": true}');
SELECT try('{"is_unbalance": true}');
SELECT try('{"bagging_fraction": 0.8}');

-- These mean the same at home, and get no notice.
SELECT DISTINCT try(options) FROM unnest(ARRAY[
    '{"boosting": "dart", "drop_rate": 0.2}', '{"boosting": "gbdt", "drop_rate": 0.2}',
    '{"dart_drop_rate": 0.2}', '{"booster": "gbtree", "rate_drop": 0}',
    '{"objective": "reg:squarederror", "alpha": 0.9}', '{"objective": "huber", "alpha": 0.9}',
    '{"objective": "binary", "is_unbalance": true}', '{"subsample": 0.8}',
    '{"bagging_fraction": 0.8, "bagging_freq": 1}', '{"bagging_fraction": 1.0}']) AS options;

SELECT options || E'\n    ' || try(options) FROM unnest(ARRAY[
    '{"missing": -999}', '{"callbacks": ["stop"]}', '{"test": 0.2}', '{"learning_rate": NaN}',
    '{"objective": "mape"}', '{"eval_metric": "map@5"}', '{"alpha": 1, "reg_alpha": 2}',
    '{"feature_types": ["text"]}', '{"max_dept": null}', '{"seed": Nothing}', '{''seed: 1}'
]) AS options;

-- A slip of the fingers gets a suggestion. Another word does not, though some letters match.
SELECT key, substring(try(format('{"%s": "?"}', key)) FROM 'Perhaps you meant "(.*)"')
FROM unnest(ARRAY['sede', 'exlcude', 'learningrate', 'n_estimator', 'monotonic', 'weights', 'valida',
                  'exposure', 'threshold', 'intervals', 'effort', 'event', 'time_limit', 'trials',
                  'search', 'folds', 'text', 'calibrate']) AS key;

SET client_min_messages = error;
DROP SCHEMA pasted_options CASCADE;
