-- The forms and options of an import, and UBJSON that is written out by hand.
CREATE SCHEMA import_options;
SET search_path = import_options, public;

-- Two rounds of three classes. The first picks a class by x, and the second always the last class.
CREATE FUNCTION stump(threshold real, below real, above real) RETURNS jsonb LANGUAGE sql
RETURN '{"left_children": [1, -1, -1], "right_children": [2, -1, -1], "split_indices": [0, 0, 0],
         "default_left": [0, 0, 0], "loss_changes": [1, 0, 0], "sum_hessian": [2, 1, 1]}'::jsonb
       || jsonb_build_object('split_conditions', ARRAY[threshold, below, above]);
CREATE FUNCTION file(attributes jsonb DEFAULT '{}') RETURNS text LANGUAGE sql
RETURN jsonb_build_object('version', '[1, 3, 3]'::jsonb, 'learner',
    '{"objective": {"name": "multi:softprob"},
      "learner_model_param": {"base_score": "5E-1", "num_class": "3", "num_feature": "1"}}'::jsonb
    || jsonb_build_object('attributes', attributes, 'gradient_booster', jsonb_build_object(
        'name', 'gbtree', 'model', jsonb_build_object(
            'tree_info', '[0, 1, 2, 0, 1, 2]'::jsonb,
            'trees', ARRAY[stump(1, 2, 0), stump(1, 1, 1), stump(2, 0, 2),
                           stump(1, 0, 0), stump(1, 0, 0), stump(1, 0.5, 1.5)]))))::text;
CREATE FUNCTION estimator(fields text) RETURNS text LANGUAGE sql
RETURN file(jsonb_build_object('scikit_learn', fields));
CREATE FUNCTION classes(model bytea) RETURNS text[] LANGUAGE sql
RETURN ARRAY(SELECT bonsai_predict_class(model, ARRAY[x]) FROM unnest('{0.5, 1.5, 2.5}'::float8[]) x);

-- Every form gives the same model. An argument of no type is text, as it was in 1.0.
SELECT file() AS file \gset
PREPARE bound AS SELECT bonsai_from_xgboost($1, $2);
SELECT parameter_types FROM pg_prepared_statements WHERE name = 'bound';
SELECT count(*) AS calls, count(DISTINCT model) AS models, count(model) AS not_null FROM (VALUES
    (bonsai_from_xgboost(:'file', 'y')),
    (bonsai_from_xgboost("json" => :'file', label => 'y')),
    (bonsai_from_xgboost(:'file'::varchar, 'y'::name)),
    (bonsai_from_xgboost(U&'\FEFF' || :'file', 'y')),
    (bonsai_from_xgboost(:'file', 'y', '{}')),
    (bonsai_from_xgboost(:'file', 'y', NULL)),
    (bonsai_from_xgboost(:'file', 'y', '{"rounds": null}'::json)),
    (bonsai_from_xgboost(:'file', 'y', '{"Rounds": "BEST"}'::jsonb)),
    (bonsai_from_xgboost(file => convert_to(:'file', 'UTF8'), label => 'y')),
    (bonsai_from_xgboost(convert_to(:'file', 'UTF8'), 'y', '{}')),
    (bonsai_from_xgboost(convert_to(:'file', 'UTF8'), 'y', '{}'::json)),
    (bonsai_from_xgboost(convert_to(:'file', 'UTF8'), 'y', '{}'::jsonb))) AS v (model);
SELECT bonsai_from_xgboost(:'file', NULL, '{}') = bonsai_from_xgboost(:'file') AS no_label,
       num_nulls(bonsai_from_xgboost(NULL), bonsai_from_xgboost(:'file', NULL),
                 bonsai_from_xgboost(NULL, 'y', '{}'), bonsai_from_lightgbm(NULL, 'y', '{}'));

-- An empty label is none.
SELECT bonsai_from_xgboost(:'file', '') = bonsai_from_xgboost(:'file') AS no_label;

-- Classes
SELECT classes(m), bonsai_predict(m, ARRAY[2.5::float8])
FROM bonsai_from_xgboost(estimator('{"missing": NaN, "classes_": [1, 2, 7]}'), NULL, '{}') AS m;
SELECT classes(bonsai_from_xgboost(estimator('{"classes_": ["cat", "dog", "eel"]}')));
SELECT classes(bonsai_from_xgboost(estimator('{"classes_": ["cat", "dog", "eel"]}'), NULL, options))
FROM unnest(ARRAY['{"classes": "saved"}', '{"classes": "numbered"}', '{"classes": [5, 6, "x"]}'])
     AS options;
SELECT attributes, classes(bonsai_from_xgboost(file(attributes)))
FROM unnest(ARRAY['{"classes": "not JSON"}', '{"classes": "[1, 2]"}', '{"classes": "[[1], 2, 3]"}',
                  '{"best_iteration": "none", "scikit_learn": 3}']::jsonb[]) AS attributes;

-- bonsai's own export has its classes.
SELECT classes(bonsai_from_xgboost(exported)) AS usual,
       classes(bonsai_from_xgboost(exported, NULL, '{"classes": "saved"}')) AS saved
FROM unnest(ARRAY['{"classes": [-1, 2.5, 10]}', '{"classes": ["01", "02", "03"]}']) AS options,
     bonsai_to_xgboost(bonsai_from_xgboost(file(), NULL, options)) AS exported;

-- Rounds
SELECT classes(bonsai_from_xgboost(file('{"best_iteration": "0"}')));
SELECT classes(bonsai_from_xgboost(file('{"best_iteration": "0"}'), NULL, '{"rounds": "best"}'));
SELECT classes(bonsai_from_xgboost(file('{"best_iteration": "1"}')));

-- DART has a weight for each tree. With zeros for the second round, the first picks the class.
CREATE FUNCTION dart(weights jsonb) RETURNS text LANGUAGE sql
RETURN jsonb_set(file()::jsonb, '{learner,gradient_booster}', jsonb_build_object(
    'name', 'dart', 'gbtree', file()::jsonb #> '{learner,gradient_booster}', 'weight_drop', weights));
SELECT classes(bonsai_from_xgboost(dart('[1, 1, 1, 0, 0, 0]')));
SELECT bonsai_from_xgboost(dart('[1, 1, 1]'));

-- A value that stands for missing
SELECT options, bonsai_predict(m, ARRAY[-999::float8]) AS marked,
       bonsai_predict(m, ARRAY[NULL::float8]) AS missing, bonsai_predict(m, ARRAY[-1000::float8])
FROM unnest(ARRAY['{}', '{"missing": NaN}', '{"missing": -1000}']) AS options,
     bonsai_from_xgboost(estimator('{"missing": -999}'), NULL, options) AS m;
SELECT bonsai_to_xgboost(bonsai_from_xgboost(estimator('{"missing": -999}')));

-- Mistakes in the options
SELECT bonsai_from_xgboost(file(), NULL, '{"classes": "saved"}');
SELECT bonsai_from_xgboost(file(), NULL, '{"round": "best"}');
\set VERBOSITY terse
SELECT bonsai_from_xgboost(file(), NULL, '{"classes": ["a", "b"]}');
\echo :SQLSTATE
SELECT bonsai_from_xgboost(file(), NULL, '{"classes": ["a", "b", "a"]}');
SELECT bonsai_from_xgboost(file(), NULL, '{"classes": true}');
SELECT bonsai_from_xgboost(file(), NULL, '{"rounds": 3}');
SELECT bonsai_from_xgboost(file(), NULL, '{"missing": "none"}');
SELECT bonsai_from_xgboost(file(), NULL, '[]');
SELECT bonsai_from_lightgbm('tree', NULL, '{"rounds": "best"}');

-- UBJSON in the forms that XGBoost does not write: short lengths, no counts, padding and doubles.
CREATE FUNCTION sized(string text) RETURNS bytea LANGUAGE sql
RETURN 'I'::bytea || int2send(octet_length(string)::int2) || convert_to(string, 'UTF8');
CREATE FUNCTION ubjson(value jsonb) RETURNS bytea LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE jsonb_typeof(value)
        WHEN 'object' THEN '{' || (SELECT coalesce(string_agg(sized(k) || ubjson(v), 'N'), '')
                                   FROM jsonb_each(value) AS e (k, v)) || '}'
        WHEN 'array' THEN '[' || (SELECT string_agg(ubjson(v), '')
                                  FROM jsonb_array_elements(value) AS v) || ']'
        WHEN 'string' THEN 'S' || sized(value #>> '{}')
        ELSE 'D' || float8send(value::float8) END;
END
$$;
SELECT bonsai_from_xgboost(ubjson(f::jsonb)) = bonsai_from_xgboost(f) AS same
FROM estimator('{"classes_": [1, 2, 7]}') AS f;

SELECT bonsai_from_xgboost(ubjson(file()::jsonb) || 'Z');
SELECT bonsai_from_xgboost('{i\001a[$d#L\177\377\377\377\377\377\377\377'::bytea);
SELECT bonsai_from_xgboost('{i\001a[$Z#l\177\377\377\377}'::bytea);
SELECT bonsai_from_xgboost('{i\001a[$d]}'::bytea);
SELECT bonsai_from_xgboost('{i\001aSi\377}'::bytea);
SELECT bonsai_from_xgboost('{i\001a?}'::bytea);
SELECT bonsai_from_xgboost('{i\001a'::bytea || repeat('[', 100000)::bytea);
SELECT bonsai_from_xgboost('\x80049500'::bytea);

SET client_min_messages = warning;
DROP SCHEMA import_options CASCADE;
