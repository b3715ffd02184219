-- Importing and exporting, with files small enough to work out by hand.
SET client_min_messages = warning;
CREATE SCHEMA exchanged;
SET search_path = exchanged, public;

CREATE TABLE files AS SELECT
'{"version": [3, 1, 0], "learner": {
  "feature_names": ["x", "colour"], "feature_types": ["float", "c"],
  "objective": {"name": "reg:squarederror"},
  "learner_model_param": {"base_score": "[1E2]", "num_class": "0", "num_feature": "2"},
  "gradient_booster": {"name": "gbtree", "model": {
    "cats": {"enc": [{"offsets": [], "values": []}, {"offsets": [0, 1, 2], "values": [114, 103]}]},
    "tree_info": [0],
    "trees": [{"left_children": [1, -1, 3, -1, -1], "right_children": [2, -1, 4, -1, -1],
               "split_indices": [0, 0, 1, 0, 0], "split_conditions": [0.1, 1.0, NaN, 2.0, 3.0],
               "default_left": [1, 0, 0, 0, 0], "loss_changes": [8.0, 0.0, 2.0, 0.0, 0.0],
               "sum_hessian": [4.0, 2.0, 2.0, 1.0, 1.0], "categories": [1], "categories_nodes": [2],
               "categories_segments": [0], "categories_sizes": [1]}]}}}}' AS xgboost,
'tree
num_tree_per_iteration=1
max_feature_idx=1
objective=regression
feature_names=x colour
feature_infos=[0:1] 0:1
tree_sizes=1

Tree=0
num_leaves=3
num_cat=1
split_feature=0 1
split_gain=8 2
threshold=0.1 0
decision_type=4 1
left_child=-1 -2
right_child=1 -3
leaf_value=1 2 3
leaf_count=2 1 1
internal_count=4 2
cat_boundaries=0 1
cat_threshold=2

end of trees
end of parameters

pandas_categorical:[["r", "g"]]' AS lightgbm;

-- XGBoost goes left below a threshold, and right on a listed category. LightGBM goes left at a
-- threshold and on a listed category, and this model takes zero for missing.
SELECT x, colour, bonsai_predict(bonsai_from_xgboost(xgboost), r) AS xgboost,
       bonsai_predict(bonsai_from_xgboost(bonsai_to_xgboost(bonsai_from_xgboost(xgboost))), r)
           AS exported,
       bonsai_predict(bonsai_from_lightgbm(lightgbm), r) AS lightgbm
FROM files, (VALUES (0.09, 'r'), (0.1, 'r'), (0, 'r'), (NULL, 'r'), (1, 'g'), (1, 'new'), (1, NULL))
     r (x, colour);

SELECT node, depth, feature, part, threshold, left_categories, missing_left, unseen_left,
       left_node, gain, value, cover
FROM files, bonsai_trees(bonsai_from_xgboost(xgboost));
SELECT feature, value, contribution::real
FROM files, bonsai_explain(bonsai_from_xgboost(xgboost), ROW(1, 'g'));
SELECT d -> 'label' AS label, d -> 'features' AS features, d -> 'options' AS options
FROM files, bonsai_describe(bonsai_from_lightgbm(replace(lightgbm, E'\n', E'\r\n'), 'price')) d;

-- XGBoost 3.5 has another key for the names' bytes.
SELECT bonsai_from_xgboost(replace(xgboost, '"values"', '"utf8_bytes"'))
       = bonsai_from_xgboost(xgboost) AS same
FROM files;

-- The export adds that key where signed and unsigned bytes sort the names alike.
SELECT names, e -> 'utf8_bytes' AS bytes
FROM files, (VALUES ('"r", "g"'), ('"r\u00e9", "g"'), ('"\u00e9", "g"')) v (names),
     replace(replace(lightgbm, '"r", "g"', names), 'decision_type=4', 'decision_type=8') file,
     jsonb_path_query(bonsai_to_xgboost(bonsai_from_lightgbm(file))::jsonb, 'strict $.**.enc[1]') e;

-- Without names, categories are their codes.
SET client_min_messages = notice;
SELECT code, bonsai_predict(m, ARRAY[1, code])
FROM files, bonsai_from_xgboost(replace(xgboost, 'cats', 'unread')) m, generate_series(0, 1) code;
SET client_min_messages = warning;

SELECT bonsai_from_xgboost(left(xgboost, 200)) FROM files;
SELECT bonsai_from_xgboost(replace(xgboost, 'gbtree', 'gblinear')) FROM files;
\set VERBOSITY terse
SELECT bonsai_from_xgboost(lightgbm) FROM files;
SELECT bonsai_from_xgboost(repeat('[', 100000));
SELECT bonsai_from_xgboost(replace(xgboost, '[1, -1, 3,', '[1, -1, 0,')) FROM files;
SELECT bonsai_from_xgboost(replace(xgboost, '[0, 0, 1, 0, 0]', '[0, 0, 2, 0, 0]')) FROM files;
SELECT bonsai_from_xgboost(replace(xgboost, '[8.0, 0.0,', '[8.0,')) FROM files;
SELECT bonsai_from_xgboost(replace(xgboost, '3.0]', 'Infinity]')) FROM files;
SELECT bonsai_from_xgboost(replace(xgboost, '"num_feature": "2"', '"num_feature": "99999"'))
FROM files;
SELECT bonsai_from_lightgbm(xgboost) FROM files;
SELECT bonsai_from_lightgbm(left(lightgbm, 200)) FROM files;
SELECT bonsai_from_lightgbm(replace(lightgbm, 'num_leaves=3', 'num_leaves=300000000')) FROM files;
SELECT bonsai_from_lightgbm(replace(lightgbm, 'threshold=0.1 0', 'threshold=0.1 1')) FROM files;
SELECT bonsai_from_lightgbm(replace(lightgbm, '"r", "g"', '"r"')) FROM files;
SELECT bonsai_to_xgboost(bonsai_from_lightgbm(lightgbm)) FROM files;

DROP SCHEMA exchanged CASCADE;
