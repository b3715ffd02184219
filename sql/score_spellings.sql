-- Names and values that are spelled otherwise than in training.
SET client_min_messages = error;
CREATE SCHEMA score_spellings;
SET search_path = score_spellings, public;

-- The label y is predicted exactly.
CREATE FUNCTION fit(query text, options jsonb DEFAULT '{}') RETURNS bytea
SET client_min_messages = error
RETURN bonsai_train_query(
    query || ', generate_series(1, 40)', 'y',
    '{"n_estimators": 10, "learning_rate": 1, "reg_lambda": 0, "objective": "regression"}' || options);

-- LightGBM's file of one split, which gives 0 on its left and 10 on its right.
CREATE FUNCTION stump(name text, split text, pandas text) RETURNS bytea
RETURN bonsai_from_lightgbm(replace(format(
    'tree;version=v4;num_class=1;num_tree_per_iteration=1;label_index=0;max_feature_idx=0;'
    'objective=regression;feature_names=%s;feature_infos=%s;;Tree=0;num_leaves=2;split_feature=0;'
    'split_gain=1;%s;left_child=-1;right_child=-2;leaf_value=0 10;leaf_weight=1 1;leaf_count=1 1;'
    'internal_value=5;internal_weight=2;internal_count=2;is_linear=0;shrinkage=1;;;end of trees;;'
    'parameters:;end of parameters;;pandas_categorical:%s;',
    name, CASE pandas WHEN '[]' THEN '[0:199]' ELSE '-1:0:1' END, split, pandas), ';', E'\n'));

CREATE TABLE models AS SELECT
    stump('monthly_spend', 'num_cat=0;threshold=99.5;decision_type=2', '[]') AS spend,
    stump('member', 'num_cat=1;threshold=0;decision_type=1;cat_boundaries=0 1;cat_threshold=1',
          '[[0, 1]]') AS flagged,
    fit('SELECT age, lag1, age + 10 * lag1 AS y
         FROM generate_series(1, 2) age, generate_series(1, 2) lag1') AS ages,
    fit('SELECT "Y", a, "A", "Y" + 10 * a + 100 * "A" AS y
         FROM generate_series(1, 2) "Y", generate_series(1, 2) a, generate_series(1, 2) "A"') AS twins,
    fit($$SELECT timestamp '2024-03-01' + y * interval '1 day' AS at, y
          FROM generate_series(1, 3) y$$) AS times;
SET client_min_messages = warning;

-- Keys match as the names in a record do.
SELECT bonsai_predict(spend, r) AS record, bonsai_predict(spend, to_jsonb(r)) AS json,
       (SELECT value FROM bonsai_explain(spend, to_jsonb(r)) LIMIT 1) AS explained
FROM models, (VALUES (180), (20)) AS r ("Monthly spend");

CREATE VIEW spending AS SELECT 180 AS "Monthly spend";
SELECT feature, null_rate_now FROM models, bonsai_drift(spend, 'spending');

-- None of these is worth a warning.
SELECT why, round(bonsai_predict(ages, input)) AS prediction,
       bonsai_predict(ages, input) = bonsai_predict(ages, meant) AS as_meant
FROM models, (VALUES
    ('case', '{"AGE": 2, "Lag1": 2}'::jsonb, ARRAY[2, 2]::float8[]),
    ('the exact key wins', '{"AGE": 1, "Age": 1, "age": 2, "LAG1": 2}', '{2, 2}'),
    ('even if it is null', '{"AGE": 2, "age": null, "LAG1": 2}', '{NULL, 2}'),
    ('near a key that is there', '{"age": 2, "agee": 1}', '{2, NULL}'),
    ('another number', '{"age": 2, "lag7": 2, "id": 1}', '{2, NULL}'),
    ('empty', '{}', '{NULL, NULL}'),
    ('only the label', '{"y": 2}', '{NULL, NULL}')) AS v (why, input, meant);

-- A key that is the name of another column, or of the label, stands for no other.
SELECT bonsai_predict(twins, '{"A": 2, "y": 2}') = bonsai_predict(twins, ROW(NULL, NULL, 2)) AS apart
FROM models;

-- One column may have two roles.
SELECT bonsai_evaluate(bonsai_with_label(ages, 'y', 'age'), input) -> 'rows' AS rows
FROM models, unnest('{"{\"age\": 2, \"Y\": 1}", "{\"Age\": 2, \"y\": 1}"}'::jsonb[]) input;

-- Both get the key's value, and an error about the second can show it.
SELECT bonsai_evaluate(m, input) = bonsai_evaluate(m, r) AS as_a_record
FROM models, bonsai_with_label(ages, 'age') m, (VALUES (2, 1)) r (age, lag1),
     unnest(ARRAY['{"age": 2, "lag1": 1}', '{"AGE": 2, "lag1": 1}']::jsonb[]) input
GROUP BY input;
SELECT bonsai_evaluate(bonsai_with_label(m, 'x'), '{"X": 7}'::jsonb)
FROM fit('SELECT x, x AS y FROM generate_series(0, 1) x', '{"objective": "binary"}') m;

-- Each of these gets one warning, however many rows there are, and is scored as with NULLs.
SELECT bool_and(bonsai_predict(ages, jsonb_build_object('customer', jsonb_build_object('age', i)))
                = bonsai_predict(ages, '{}')) FROM models, generate_series(1, 3) i;
SELECT bool_and(bonsai_predict(ages, jsonb_build_object('aeg', i, 'lag1', 2))
                = bonsai_predict(ages, '{"lag1": 2}')) FROM models, generate_series(1, 3) i;
SELECT bonsai_predict(spend, '{"monthlySpend": 180}') FROM models;
SELECT bonsai_predict(ages, '{"Age": 2, "AGE": 2}') = bonsai_predict(ages, '{}') AS as_null FROM models;
SELECT count(bonsai_predict(ages, jsonb_build_object('key ' || i, 1, 'AGE', 2, 'lag_1', 2))),
       bool_and(bonsai_predict(ages, jsonb_build_object('key ' || i, 1, 'AGE', 2))
                = bonsai_predict(ages, '{"age": 2}')) AS with_endless_keys
FROM models, generate_series(1, 10000) i;

-- A number for a time counts seconds. One that fits better in another unit gets a warning.
SELECT round(bonsai_predict(times, jsonb_build_object('at', seconds))) AS prediction
FROM models, unnest(ARRAY[1709337600, 1709424000, 0, 253402300799]) seconds;
SELECT round(bonsai_predict(times, jsonb_build_object('at', seconds * 1000.0))) AS prediction
FROM models, unnest(ARRAY[1709337600, 1709424000]) seconds;
SELECT bonsai_predict(times, ROW(1709337600000000000)) IS NOT NULL AS scored FROM models;

-- Each spelling of a truth value meets the one in training, whichever type brings it.
SELECT bonsai_predict(flagged, r) FROM models, (VALUES (true), (false)) AS r (member);
CREATE TABLE spellings (no, yes) AS
    VALUES ('false', 'true'), ('f', 't'), ('False', 'True'), ('FALSE', 'TRUE'), ('0', '1');
CREATE FUNCTION fit_words(VARIADIC words text[]) RETURNS bytea
RETURN fit(format('SELECT x, y FROM unnest(%L::text[]) WITH ORDINALITY u (x, y)', words));
SELECT trained.yes,
       bool_and(round(bonsai_predict(m, ROW(given.no))) = 1
                AND round(bonsai_predict(m, ROW(given.yes))) = 2) AS text,
       bool_and(round(bonsai_predict(m, ROW(truth))) = y) AS boolean,
       bool_and(round(bonsai_predict(m, ROW(truth::int::numeric(3, 2)))) = y) AS number,
       bool_and(round(bonsai_predict(m, jsonb_build_object('x', truth))) = y) AS json,
       bool_and(round(bonsai_predict(m, ARRAY[truth::int])) = y) AS array
FROM spellings trained, fit_words(trained.no, trained.yes, 'unknown') m, spellings given,
     (VALUES (false, 1), (true, 2)) AS v (truth, y)
GROUP BY 1 ORDER BY trained.yes COLLATE "C";
SELECT bool_and(round(bonsai_predict(m, ROW(no))) = 0 AND round(bonsai_predict(m, ROW(yes))) = 1)
           AS trained_as_boolean
FROM fit('SELECT y = 1 AS x, y FROM generate_series(0, 1) y') m, spellings;

-- An exact match wins.
SELECT x, round(bonsai_predict(m, ROW(x))) AS prediction
FROM fit_words('t', 'true', '1', 'f') m, unnest('{t, true, 1, f, 0}'::text[]) x;

-- Columns that are no flags stay as they are. Unseen values go with the commonest category.
SELECT words, given, bonsai_predict(m, ROW(given)) = bonsai_predict(m, ROW('new')) AS is_unseen,
       bonsai_predict(m, ROW(words[1])) <> bonsai_predict(m, ROW('new')) AS would_show
FROM (VALUES ('{F, M, M}'::text[], '0'), ('{1, 0, 2, 3, 4, 4, 4, 4, 4}', 't')) AS v (words, given),
     fit(format('SELECT x, (x = %L)::int AS y FROM unnest(%L::text[]) x', words[1], words)) m;

-- Labels likewise, whether the classes are texts, booleans or numbers.
SELECT label, bonsai_evaluate(m, ROW(x, (ARRAY[no, yes])[x + 1])) -> 'accuracy' AS text,
       bonsai_evaluate(m, ROW(x, x = 1)) -> 'accuracy' AS boolean,
       bonsai_evaluate(m, ARRAY[x, x]) -> 'accuracy' AS number
FROM unnest(ARRAY['x', 'x = 1', 'initcap((x = 1)::text)', 'left((x = 1)::text, 1)']) label,
     fit(format('SELECT x, %s AS y FROM generate_series(0, 1) x', label),
         '{"objective": "binary"}') m,
     spellings, generate_series(0, 1) x
GROUP BY 1 ORDER BY label COLLATE "C";

-- A model's name in place of the model.
SELECT bonsai_predict('churn', s) FROM spellings s;
SELECT bonsai_predict('\xff00', s) FROM spellings s;

SET client_min_messages = error;
DROP SCHEMA score_spellings CASCADE;
