\echo Use "ALTER EXTENSION bonsai UPDATE TO '1.1'" to load this file. \quit

-- Notes which objects 1.0 made, so that "Privileges", at the end, can tell the new ones.
SELECT pg_catalog.set_config('bonsai_upgrade.old_objects',
                             pg_catalog.array_agg(d.objid)::pg_catalog.text, true)
FROM pg_catalog.pg_depend AS d
JOIN pg_catalog.pg_extension AS e ON e.oid OPERATOR(pg_catalog.=) d.refobjid
WHERE d.refclassid OPERATOR(pg_catalog.=) 'pg_catalog.pg_extension'::pg_catalog.regclass
  AND e.extname OPERATOR(pg_catalog.=) 'bonsai';

-- Comments: training

COMMENT ON FUNCTION bonsai_train(regclass, text, text) IS
    'train a model on a table or view; options as text';
COMMENT ON FUNCTION bonsai_train_query(text, text, text) IS
    'train a model on a query''s rows; options as text';
COMMENT ON FUNCTION bonsai_continue(bytea, regclass, text) IS
    'add trees to a model; options as text';
COMMENT ON FUNCTION bonsai_progress_rows() IS 'internal: the rows of bonsai_progress';
COMMENT ON FUNCTION bonsai_training_functions() IS
    'internal: the functions that bonsai_grant_training grants';

-- Comments: scoring and explaining

COMMENT ON FUNCTION bonsai_predict(bytea, record) IS 'the prediction for a row';
COMMENT ON FUNCTION bonsai_predict(bytea, jsonb) IS 'the prediction for a jsonb object';
COMMENT ON FUNCTION bonsai_predict(bytea, text) IS 'the prediction for a row given as text';
COMMENT ON FUNCTION bonsai_predict(bytea, float8[]) IS 'the prediction for an array of numbers';
COMMENT ON FUNCTION bonsai_predict_class(bytea, record) IS 'the predicted class for a row';
COMMENT ON FUNCTION bonsai_predict_class(bytea, jsonb) IS 'the predicted class for a jsonb object';
COMMENT ON FUNCTION bonsai_predict_class(bytea, text) IS
    'the predicted class for a row given as text';
COMMENT ON FUNCTION bonsai_predict_class(bytea, float8[]) IS
    'the predicted class for an array of numbers';
COMMENT ON FUNCTION bonsai_predict_proba(bytea, record) IS 'each class''s probability for a row';
COMMENT ON FUNCTION bonsai_predict_proba(bytea, jsonb) IS
    'each class''s probability for a jsonb object';
COMMENT ON FUNCTION bonsai_predict_proba(bytea, text) IS
    'each class''s probability for a row given as text';
COMMENT ON FUNCTION bonsai_predict_proba(bytea, float8[]) IS
    'each class''s probability for an array of numbers';
COMMENT ON FUNCTION bonsai_predict_raw(bytea, record) IS 'the raw scores for a row';
COMMENT ON FUNCTION bonsai_predict_raw(bytea, jsonb) IS 'the raw scores for a jsonb object';
COMMENT ON FUNCTION bonsai_predict_raw(bytea, text) IS 'the raw scores for a row given as text';
COMMENT ON FUNCTION bonsai_predict_raw(bytea, float8[]) IS 'the raw scores for an array of numbers';
COMMENT ON FUNCTION bonsai_explain(bytea, record) IS 'the SHAP values for a row';
COMMENT ON FUNCTION bonsai_explain(bytea, jsonb) IS 'the SHAP values for a jsonb object';
COMMENT ON FUNCTION bonsai_explain(bytea, text) IS 'the SHAP values for a row given as text';
COMMENT ON FUNCTION bonsai_explain(bytea, float8[]) IS 'the SHAP values for an array of numbers';
COMMENT ON FUNCTION bonsai_describe(bytea) IS 'a model''s objective, features and options';
COMMENT ON FUNCTION bonsai_model_cache() IS 'the size and use of this session''s cache of models';
COMMENT ON FUNCTION bonsai_importance(bytea) IS 'each feature''s gain and number of splits';
COMMENT ON FUNCTION bonsai_history(bytea) IS 'the training and validation loss of each round';
COMMENT ON FUNCTION bonsai_trees(bytea) IS 'every node of a model''s trees';

-- Comments: import and export

COMMENT ON FUNCTION bonsai_from_xgboost(text) IS 'import a model from XGBoost''s JSON';
COMMENT ON FUNCTION bonsai_from_xgboost(text, text) IS
    'import a model from XGBoost''s JSON, and name its label';
COMMENT ON FUNCTION bonsai_from_lightgbm(text) IS 'import a model from LightGBM''s text';
COMMENT ON FUNCTION bonsai_from_lightgbm(text, text) IS
    'import a model from LightGBM''s text, and name its label';
COMMENT ON FUNCTION bonsai_to_xgboost(bytea) IS 'export a model as XGBoost''s JSON';

-- Comments: evaluation

COMMENT ON AGGREGATE bonsai_evaluate(bytea, record) IS 'a model''s metrics over rows';
COMMENT ON AGGREGATE bonsai_evaluate(bytea, jsonb) IS 'a model''s metrics over jsonb objects';
COMMENT ON AGGREGATE bonsai_evaluate(bytea, text) IS 'a model''s metrics over rows given as text';
COMMENT ON AGGREGATE bonsai_evaluate(bytea, float8[]) IS
    'a model''s metrics over arrays of numbers';
COMMENT ON FUNCTION bonsai_evaluate_step(internal, bytea, record) IS
    'internal: transition function of bonsai_evaluate';
COMMENT ON FUNCTION bonsai_evaluate_step(internal, bytea, jsonb) IS
    'internal: transition function of bonsai_evaluate';
COMMENT ON FUNCTION bonsai_evaluate_step(internal, bytea, text) IS
    'internal: transition function of bonsai_evaluate';
COMMENT ON FUNCTION bonsai_evaluate_step(internal, bytea, float8[]) IS
    'internal: transition function of bonsai_evaluate';
COMMENT ON FUNCTION bonsai_evaluate_serialize(internal) IS
    'internal: serialization function of bonsai_evaluate';
COMMENT ON FUNCTION bonsai_evaluate_deserialize(bytea, internal) IS
    'internal: deserialization function of bonsai_evaluate';
COMMENT ON FUNCTION bonsai_evaluate_combine(internal, internal) IS
    'internal: combine function of bonsai_evaluate';
COMMENT ON FUNCTION bonsai_evaluate_final(internal) IS
    'internal: final function of bonsai_evaluate';
COMMENT ON FUNCTION bonsai_with_label(bytea, text, text, text) IS
    'a model that is evaluated against other label, weight and group columns';
COMMENT ON FUNCTION bonsai_thresholds(bytea, regclass) IS
    'a binary classifier''s precision and recall at each threshold';
COMMENT ON FUNCTION bonsai_drift(bytea, regclass) IS
    'how far each feature has moved from the training data';
COMMENT ON FUNCTION bonsai_report(bytea, regclass) IS 'an HTML report on a model';

-- Comments: sharded tables

COMMENT ON FUNCTION bonsai_pack(regtype, "any") IS
    'internal: packs a shard''s values for the coordinator';
COMMENT ON FUNCTION bonsai_unpack(bytea, integer, integer, anyelement) IS
    'internal: one value out of what bonsai_pack made';
COMMENT ON FUNCTION bonsai_answer(bytea, record) IS
    'internal: scores a row for bonsai_evaluate_answers';
COMMENT ON FUNCTION bonsai_answer(bytea, jsonb) IS
    'internal: scores a jsonb object for bonsai_evaluate_answers';
COMMENT ON FUNCTION bonsai_answer(bytea, text) IS
    'internal: scores a row given as text for bonsai_evaluate_answers';
COMMENT ON FUNCTION bonsai_answer(bytea, float8[]) IS
    'internal: scores an array of numbers for bonsai_evaluate_answers';
COMMENT ON AGGREGATE bonsai_evaluate_answers(bytea) IS
    'internal: bonsai_evaluate over rows that the shards have scored';
COMMENT ON FUNCTION bonsai_answers_step(bytea, bytea) IS
    'internal: transition function of bonsai_evaluate_answers';
COMMENT ON FUNCTION bonsai_answers_combine(bytea, bytea) IS
    'internal: combine function of bonsai_evaluate_answers';
COMMENT ON FUNCTION bonsai_answers_final(bytea) IS
    'internal: final function of bonsai_evaluate_answers';

-- Comments: the registry

COMMENT ON FUNCTION bonsai_retrain(text, regclass, text, text) IS
    'train a challenger, and make it live if it is no worse; options as text';
COMMENT ON FUNCTION bonsai_schedule(text, text, regclass, text, text) IS
    'have pg_cron call bonsai_retrain as this role; returns the job''s id; options as text';
COMMENT ON TABLE bonsai_registry.names IS 'each model''s name, live version and hold-out rule';
COMMENT ON TABLE bonsai_registry.versions IS 'the stored versions of each model';
COMMENT ON TABLE bonsai_registry.runs IS 'the log of retrainings';
COMMENT ON SEQUENCE bonsai_registry.run_ids IS 'the ids of retrainings';
COMMENT ON VIEW bonsai_registry.owned_names IS
    'each model''s owner, and its deed: the empty view that carries its grants';
COMMENT ON FUNCTION bonsai_registry.require(oid, text, text) IS
    'a model''s deed, or an error if the role lacks the privilege';
COMMENT ON FUNCTION bonsai_registry.lock(text) IS 'lock a model''s name until the transaction ends';
COMMENT ON FUNCTION bonsai_registry.revoke_all(regclass) IS
    'undo what default privileges gave a new relation';
COMMENT ON FUNCTION bonsai_registry.create_deed(text, oid) IS
    'create the view that carries a model''s owner and grants';
COMMENT ON FUNCTION bonsai_registry.forget(text) IS 'delete a model''s versions and runs';
COMMENT ON FUNCTION bonsai_registry.claim(oid, text) IS
    'take a free name, or check that the role may change the model';
COMMENT ON FUNCTION bonsai_registry.add_version(oid, text, bytea) IS
    'store a model''s next version';
COMMENT ON FUNCTION bonsai_registry.require_version(text, integer) IS
    'raise an error unless the version exists';
COMMENT ON FUNCTION bonsai_registry.deploy(oid, text, integer) IS
    'bonsai_deploy, for the given role';
COMMENT ON FUNCTION bonsai_registry.save(oid, text, bytea) IS 'bonsai_save, for the given role';
COMMENT ON FUNCTION bonsai_registry.drop(oid, text, integer) IS 'bonsai_drop, for the given role';
COMMENT ON FUNCTION bonsai_registry.own_deed(oid, text) IS 'a model''s deed, for its owner alone';
COMMENT ON FUNCTION bonsai_registry.grant_model(oid, text, text, text) IS
    'bonsai_grant_model, for the given role';
COMMENT ON FUNCTION bonsai_registry.revoke_model(oid, text, text) IS
    'bonsai_revoke_model, for the given role';
COMMENT ON FUNCTION bonsai_registry.set_owner(oid, text, text) IS
    'bonsai_set_owner, for the given role';
COMMENT ON FUNCTION bonsai_registry.admit(oid, text) IS
    'check that the role may train, and claim the name';
COMMENT ON FUNCTION bonsai_registry.tick_was_overrun(oid, text) IS
    'whether this scheduled run fell due during another';
COMMENT ON FUNCTION bonsai_registry.incumbent(oid, text) IS
    'a model''s live version and hold-out rule';
COMMENT ON FUNCTION bonsai_registry.prune_versions(text, integer) IS
    'delete all but the given number of versions';
COMMENT ON FUNCTION bonsai_registry.record_run(oid, text, jsonb, timestamptz, bytea, float8) IS
    'log a retraining, and store its challenger';
COMMENT ON FUNCTION bonsai_registry.job_name(oid, text) IS 'the name of a model''s pg_cron job';
COMMENT ON FUNCTION bonsai_registry.remove_jobs(oid, text, boolean) IS
    'delete a model''s pg_cron jobs';
COMMENT ON FUNCTION bonsai_registry.unschedule(oid, text) IS
    'bonsai_unschedule, for the given role';

-- Scoring in batches

CREATE FUNCTION bonsai_scoring_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bonsai_scoring_support(internal) IS
    'internal: planner support function of the functions that score rows';

ALTER FUNCTION @extschema@.bonsai_predict(bytea, record)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict(bytea, jsonb)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict(bytea, text)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict(bytea, float8[])
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict_class(bytea, record)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict_class(bytea, jsonb)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict_class(bytea, text)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict_class(bytea, float8[])
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict_proba(bytea, record)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict_proba(bytea, jsonb)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict_proba(bytea, text)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict_proba(bytea, float8[])
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict_raw(bytea, record)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict_raw(bytea, jsonb)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict_raw(bytea, text)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_predict_raw(bytea, float8[])
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_answer(bytea, record)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_answer(bytea, jsonb)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_answer(bytea, text)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_answer(bytea, float8[])
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_evaluate_step(internal, bytea, record)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_evaluate_step(internal, bytea, jsonb)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_evaluate_step(internal, bytea, text)
    SUPPORT @extschema@.bonsai_scoring_support;
ALTER FUNCTION @extschema@.bonsai_evaluate_step(internal, bytea, float8[])
    SUPPORT @extschema@.bonsai_scoring_support;

-- Intervals, survival, thresholds and dependence

CREATE FUNCTION bonsai_predict_interval(model bytea, input record, coverage float8 DEFAULT 0.8,
    OUT lower float8, OUT upper float8)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 200
    SUPPORT @extschema@.bonsai_scoring_support;
COMMENT ON FUNCTION bonsai_predict_interval(bytea, record, float8) IS
    'the likely range of the label for a row';
CREATE FUNCTION bonsai_predict_interval(model bytea, input jsonb, coverage float8 DEFAULT 0.8,
    OUT lower float8, OUT upper float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 300
    SUPPORT @extschema@.bonsai_scoring_support;
COMMENT ON FUNCTION bonsai_predict_interval(bytea, jsonb, float8) IS
    'the likely range of the label for a jsonb object';
CREATE FUNCTION bonsai_predict_interval(model bytea, input text, coverage float8 DEFAULT 0.8,
    OUT lower float8, OUT upper float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 600
    SUPPORT @extschema@.bonsai_scoring_support;
COMMENT ON FUNCTION bonsai_predict_interval(bytea, text, float8) IS
    'the likely range of the label for a row given as text';
CREATE FUNCTION bonsai_predict_interval(model bytea, input float8[], coverage float8 DEFAULT 0.8,
    OUT lower float8, OUT upper float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 200
    SUPPORT @extschema@.bonsai_scoring_support;
COMMENT ON FUNCTION bonsai_predict_interval(bytea, float8[], float8) IS
    'the likely range of the label for an array of numbers';

CREATE FUNCTION bonsai_predict_survival(model bytea, input record, "time" float8) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 200
    SUPPORT @extschema@.bonsai_scoring_support;
COMMENT ON FUNCTION bonsai_predict_survival(bytea, record, float8) IS
    'the chance of lasting beyond a time for a row';
CREATE FUNCTION bonsai_predict_survival(model bytea, input jsonb, "time" float8) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 300
    SUPPORT @extschema@.bonsai_scoring_support;
COMMENT ON FUNCTION bonsai_predict_survival(bytea, jsonb, float8) IS
    'the chance of lasting beyond a time for a jsonb object';
CREATE FUNCTION bonsai_predict_survival(model bytea, input text, "time" float8) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 600
    SUPPORT @extschema@.bonsai_scoring_support;
COMMENT ON FUNCTION bonsai_predict_survival(bytea, text, float8) IS
    'the chance of lasting beyond a time for a row given as text';
CREATE FUNCTION bonsai_predict_survival(model bytea, input float8[], "time" float8) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 200
    SUPPORT @extschema@.bonsai_scoring_support;
COMMENT ON FUNCTION bonsai_predict_survival(bytea, float8[], float8) IS
    'the chance of lasting beyond a time for an array of numbers';

CREATE FUNCTION bonsai_set_threshold(model bytea, threshold float8) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bonsai_set_threshold(bytea, float8) IS
    'a binary classifier that predicts its positive class from this probability up';

CREATE FUNCTION bonsai_dependence(model bytea, source regclass, feature text)
    RETURNS TABLE (class text, value text, prediction float8, rows bigint)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT COST 1000000 ROWS 20;
COMMENT ON FUNCTION bonsai_dependence(bytea, regclass, text) IS
    'the mean prediction if every row had one value of a feature, for each of several';

CREATE FUNCTION bonsai_model_or_null(name text) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION bonsai_model_or_null(text) IS
    'the live version of a model, or NULL if there is none';

CREATE FUNCTION bonsai_report(model bytea, source regclass, options jsonb) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000;
COMMENT ON FUNCTION bonsai_report(bytea, regclass, jsonb) IS
    'an HTML report on a model; options as jsonb';
CREATE FUNCTION bonsai_report(model bytea, source regclass, options text) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000;
COMMENT ON FUNCTION bonsai_report(bytea, regclass, text) IS
    'an HTML report on a model; options as text';
CREATE FUNCTION bonsai_report(model bytea, source regclass, options json) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000;
COMMENT ON FUNCTION bonsai_report(bytea, regclass, json) IS
    'an HTML report on a model; options as json';

-- Paths, members and words

CREATE FUNCTION bonsai_explain_parts(model bytea, input record)
    RETURNS TABLE (class text, feature text, part text, value text, contribution float8)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 50000 ROWS 100;
COMMENT ON FUNCTION bonsai_explain_parts(bytea, record) IS
    'the SHAP values for a row, by path, member and word';
CREATE FUNCTION bonsai_explain_parts(model bytea, input jsonb)
    RETURNS TABLE (class text, feature text, part text, value text, contribution float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50000 ROWS 100;
COMMENT ON FUNCTION bonsai_explain_parts(bytea, jsonb) IS
    'the SHAP values for a jsonb object, by path, member and word';
CREATE FUNCTION bonsai_explain_parts(model bytea, input text)
    RETURNS TABLE (class text, feature text, part text, value text, contribution float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50000 ROWS 100;
COMMENT ON FUNCTION bonsai_explain_parts(bytea, text) IS
    'the SHAP values for a row given as text, by path, member and word';
CREATE FUNCTION bonsai_explain_parts(model bytea, input float8[])
    RETURNS TABLE (class text, feature text, part text, value text, contribution float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50000 ROWS 100;
COMMENT ON FUNCTION bonsai_explain_parts(bytea, float8[]) IS
    'the SHAP values for an array of numbers, by path, member and word';

CREATE FUNCTION bonsai_importance_parts(model bytea)
    RETURNS TABLE (feature text, part text, gain float8, splits bigint)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000 ROWS 1000;
COMMENT ON FUNCTION bonsai_importance_parts(bytea) IS
    'the gain and number of splits of each path, member and word';

-- Searching

CREATE FUNCTION bonsai_trials(model bytea)
    RETURNS TABLE (trial integer, options jsonb, score float8, weight float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE ROWS 24;
COMMENT ON FUNCTION bonsai_trials(bytea) IS
    'the settings that a search tried, and their shares of the model';

CREATE FUNCTION bonsai_cross_validate(source regclass, label text, options jsonb DEFAULT '{}')
    RETURNS TABLE (fold integer, rows bigint, metric text, score float8, baseline float8)
    AS 'MODULE_PATHNAME', 'bonsai_cross_validate' LANGUAGE C VOLATILE PARALLEL UNSAFE ROWS 5;
COMMENT ON FUNCTION bonsai_cross_validate(regclass, text, jsonb) IS
    'the scores of a whole training on folds that it has not seen';
CREATE FUNCTION bonsai_cross_validate(source regclass, label text, options text)
    RETURNS TABLE (fold integer, rows bigint, metric text, score float8, baseline float8)
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE ROWS 5;
COMMENT ON FUNCTION bonsai_cross_validate(regclass, text, text) IS
    'the scores of a whole training on folds that it has not seen; options as text';
CREATE FUNCTION bonsai_cross_validate(source regclass, label text, options json)
    RETURNS TABLE (fold integer, rows bigint, metric text, score float8, baseline float8)
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE ROWS 5;
COMMENT ON FUNCTION bonsai_cross_validate(regclass, text, json) IS
    'the scores of a whole training on folds that it has not seen; options as json';

-- Release 1.0's functions take their options as json too

CREATE FUNCTION bonsai_train(source regclass, label text, options json) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION bonsai_train(regclass, text, json) IS
    'train a model on a table or view; options as json';
CREATE FUNCTION bonsai_train_query(query text, label text, options json) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION bonsai_train_query(text, text, json) IS
    'train a model on the rows of a query; options as json';
CREATE FUNCTION bonsai_continue(model bytea, source regclass, options json) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION bonsai_continue(bytea, regclass, json) IS
    'add trees to a model; options as json';
CREATE FUNCTION bonsai_retrain(name text, source regclass, label text, options json)
    RETURNS @extschema@.bonsai_runs AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION bonsai_retrain(text, regclass, text, json) IS
    'train a challenger, and make it live if it is no worse; options as json';
CREATE FUNCTION bonsai_schedule(name text, schedule text, source regclass, label text, options json)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION bonsai_schedule(text, text, regclass, text, json) IS
    'have pg_cron call bonsai_retrain as this role; options as json';

CREATE FUNCTION bonsai_forecast(source regclass, time_column text, value_column text,
                                horizon integer, options jsonb DEFAULT '{}')
    RETURNS TABLE (series text, at timestamp, forecast float8, lower float8, upper float8)
    AS 'MODULE_PATHNAME', 'bonsai_forecast' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION bonsai_forecast(regclass, text, text, integer, jsonb) IS
    'the next values of one series or many, with intervals';
CREATE FUNCTION bonsai_forecast(source regclass, time_column text, value_column text,
                                horizon integer, options text)
    RETURNS TABLE (series text, at timestamp, forecast float8, lower float8, upper float8)
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION bonsai_forecast(regclass, text, text, integer, text) IS
    'the next values of one series or many, with intervals; options as text';
CREATE FUNCTION bonsai_forecast(source regclass, time_column text, value_column text,
                                horizon integer, options json)
    RETURNS TABLE (series text, at timestamp, forecast float8, lower float8, upper float8)
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION bonsai_forecast(regclass, text, text, integer, json) IS
    'the next values of one series or many, with intervals; options as json';

CREATE FUNCTION bonsai_backtest(source regclass, time_column text, value_column text,
                                horizon integer, options jsonb DEFAULT '{}')
    RETURNS TABLE (series text, at timestamp, forecast float8, lower float8, upper float8,
                   origin timestamp, actual float8, naive float8, anomaly boolean)
    AS 'MODULE_PATHNAME', 'bonsai_backtest' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION bonsai_backtest(regclass, text, text, integer, jsonb) IS
    'forecasts of past horizons, beside what happened';
CREATE FUNCTION bonsai_backtest(source regclass, time_column text, value_column text,
                                horizon integer, options text)
    RETURNS TABLE (series text, at timestamp, forecast float8, lower float8, upper float8,
                   origin timestamp, actual float8, naive float8, anomaly boolean)
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION bonsai_backtest(regclass, text, text, integer, text) IS
    'forecasts of past horizons, beside what happened; options as text';
CREATE FUNCTION bonsai_backtest(source regclass, time_column text, value_column text,
                                horizon integer, options json)
    RETURNS TABLE (series text, at timestamp, forecast float8, lower float8, upper float8,
                   origin timestamp, actual float8, naive float8, anomaly boolean)
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION bonsai_backtest(regclass, text, text, integer, json) IS
    'forecasts of past horizons, beside what happened; options as json';

CREATE FUNCTION bonsai_progress_trials()
    RETURNS TABLE (pid integer, started timestamptz, trial integer, trials integer)
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE ROWS 4;
COMMENT ON FUNCTION bonsai_progress_trials() IS 'internal: the searches of bonsai_progress';
GRANT EXECUTE ON FUNCTION bonsai_progress_trials() TO PUBLIC;

CREATE OR REPLACE VIEW @extschema@.bonsai_progress AS
SELECT p.pid, d.datname, pg_catalog.pg_get_userbyid(p.usesysid) AS usename, p.relid, p.started,
       p.phase, p.rows_read, p.rows_expected, p.round, p.rounds_expected, p.loss, p.devices,
       pg_catalog.make_interval(secs => p.seconds_left) AS time_left, s.trial, s.trials
FROM @extschema@.bonsai_progress_rows() AS p
LEFT JOIN pg_catalog.pg_database AS d ON d.oid OPERATOR(pg_catalog.=) p.datid
LEFT JOIN @extschema@.bonsai_progress_trials() AS s
    ON s.pid OPERATOR(pg_catalog.=) p.pid AND s.started OPERATOR(pg_catalog.=) p.started;

-- Importing
--
-- An argument of no type, such as a literal, resolves to text as it did in 1.0. The forms that
-- take options are not strict: a NULL label leaves the label unnamed.

CREATE FUNCTION bonsai_from_xgboost(file bytea) RETURNS bytea
    AS 'MODULE_PATHNAME', 'bonsai_from_xgboost_file'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION bonsai_from_xgboost(bytea) IS
    'import a model from XGBoost''s UBJSON or JSON file';
CREATE FUNCTION bonsai_from_xgboost(file bytea, label text) RETURNS bytea
    AS 'MODULE_PATHNAME', 'bonsai_from_xgboost_file'
    LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION bonsai_from_xgboost(bytea, text) IS
    'import a model from XGBoost''s UBJSON or JSON file, and name its label';

CREATE FUNCTION bonsai_from_xgboost(file bytea, label text, options jsonb) RETURNS bytea
    AS 'MODULE_PATHNAME', 'bonsai_from_xgboost_file'
    LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION bonsai_from_xgboost(bytea, text, jsonb) IS
    'import a model from XGBoost''s UBJSON or JSON file; options as jsonb';
CREATE FUNCTION bonsai_from_xgboost(file bytea, label text, options text) RETURNS bytea
    AS 'MODULE_PATHNAME', 'bonsai_from_xgboost_file_text'
    LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION bonsai_from_xgboost(bytea, text, text) IS
    'import a model from XGBoost''s UBJSON or JSON file; options as text';
CREATE FUNCTION bonsai_from_xgboost(file bytea, label text, options json) RETURNS bytea
    AS 'MODULE_PATHNAME', 'bonsai_from_xgboost_file_text'
    LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION bonsai_from_xgboost(bytea, text, json) IS
    'import a model from XGBoost''s UBJSON or JSON file; options as json';

CREATE FUNCTION bonsai_from_xgboost("json" text, label text, options jsonb) RETURNS bytea
    AS 'MODULE_PATHNAME', 'bonsai_from_xgboost'
    LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION bonsai_from_xgboost(text, text, jsonb) IS
    'import a model from XGBoost''s JSON; options as jsonb';
CREATE FUNCTION bonsai_from_xgboost("json" text, label text, options text) RETURNS bytea
    AS 'MODULE_PATHNAME', 'bonsai_from_xgboost_text'
    LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION bonsai_from_xgboost(text, text, text) IS
    'import a model from XGBoost''s JSON; options as text';
CREATE FUNCTION bonsai_from_xgboost("json" text, label text, options json) RETURNS bytea
    AS 'MODULE_PATHNAME', 'bonsai_from_xgboost_text'
    LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION bonsai_from_xgboost(text, text, json) IS
    'import a model from XGBoost''s JSON; options as json';

CREATE FUNCTION bonsai_from_lightgbm(model text, label text, options jsonb) RETURNS bytea
    AS 'MODULE_PATHNAME', 'bonsai_from_lightgbm'
    LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION bonsai_from_lightgbm(text, text, jsonb) IS
    'import a model from LightGBM''s text; options as jsonb';
CREATE FUNCTION bonsai_from_lightgbm(model text, label text, options text) RETURNS bytea
    AS 'MODULE_PATHNAME', 'bonsai_from_lightgbm_text'
    LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION bonsai_from_lightgbm(text, text, text) IS
    'import a model from LightGBM''s text; options as text';
CREATE FUNCTION bonsai_from_lightgbm(model text, label text, options json) RETURNS bytea
    AS 'MODULE_PATHNAME', 'bonsai_from_lightgbm_text'
    LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION bonsai_from_lightgbm(text, text, json) IS
    'import a model from LightGBM''s text; options as json';

-- The registry

-- A survey says what the source looked like in the last run that found it sound. Its witness is
-- the version that was live after that run. The former pair is the one that was last overruled.
ALTER TABLE bonsai_registry.names
    ADD survey jsonb, ADD witness integer, ADD former_survey jsonb, ADD former_witness integer;
ALTER TABLE bonsai_registry.versions ADD baseline float8;

-- A survey is mostly hashes, which do not compress.
ALTER TABLE bonsai_registry.names ALTER survey SET STORAGE EXTERNAL;
ALTER TABLE bonsai_registry.versions ALTER scores SET STORAGE EXTERNAL;

ALTER TABLE bonsai_registry.runs ADD baseline float8;
CREATE INDEX ON bonsai_registry.runs (id);

CREATE OR REPLACE VIEW bonsai_models WITH (security_barrier) AS
SELECT v.name, v.version, v.version IS NOT DISTINCT FROM n.live_version AS live, v.objective,
       v.label, v.trees, v.rows, v.metric, v.score, pg_catalog.octet_length(v.model) AS bytes,
       v.hold_out, v.created, v.deployed, pg_catalog.pg_get_userbyid(n.owner) AS owner, v.created_by,
       v.baseline
FROM bonsai_registry.owned_names AS n
JOIN bonsai_registry.versions AS v USING (name)
WHERE pg_catalog.has_table_privilege(n.deed, 'SELECT'::pg_catalog.text);

-- bonsai_runs is also the result type of bonsai_retrain, so it cannot take another column.
CREATE VIEW bonsai_run_scores WITH (security_barrier) AS
SELECT r.id, r.name, r.version, r.outcome, r.metric, r.score, r.baseline, r.live_score, r.rows,
       r.finished
FROM bonsai_registry.owned_names AS n
JOIN bonsai_registry.runs AS r USING (name)
WHERE pg_catalog.has_table_privilege(n.deed, 'SELECT'::pg_catalog.text) AND r.version IS NOT NULL;
COMMENT ON VIEW bonsai_run_scores IS
    'each challenger''s score beside a constant''s, for the models that this role may read';
GRANT SELECT ON bonsai_run_scores TO PUBLIC;

CREATE OR REPLACE FUNCTION bonsai_registry.add_version(caller oid, model_name text, new_model bytea)
RETURNS integer
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    about jsonb := @extschema@.bonsai_describe(new_model);
    next_version integer;
BEGIN
    UPDATE bonsai_registry.names SET last_version = last_version + 1 WHERE name = model_name
    RETURNING last_version INTO STRICT next_version;
    INSERT INTO bonsai_registry.versions
           (name, version, model, created_by, objective, label, trees, rows, metric, score, baseline)
    VALUES (model_name, next_version, new_model, pg_get_userbyid(caller), about ->> 'objective',
            about ->> 'label', (about -> 'trees')::integer, (about -> 'rows')::bigint,
            about #>> '{validation,metric}', (about #>> '{validation,score}')::float8,
            (about #>> '{validation,baseline}')::float8);
    RETURN next_version;
END
$$;

CREATE FUNCTION bonsai_registry.history(
    caller oid, model_name text, OUT survey jsonb, OUT witness integer, OUT model bytea,
    OUT former_survey jsonb, OUT former_model bytea, OUT unpromoted_runs integer)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT n.survey, n.witness, w.model, n.former_survey, f.model,
           (SELECT count(*)::integer FROM bonsai_registry.runs AS r
            WHERE r.name = n.name AND r.outcome IN ('rejected', 'failed')
              AND r.finished > coalesce(live.deployed, '-infinity'))
    FROM bonsai_registry.names AS n
    LEFT JOIN bonsai_registry.versions AS live ON (live.name, live.version) = (n.name, n.live_version)
    LEFT JOIN bonsai_registry.versions AS w ON (w.name, w.version) = (n.name, n.witness)
    LEFT JOIN bonsai_registry.versions AS f ON (f.name, f.version) = (n.name, n.former_witness)
    WHERE n.name = model_name
$$;
COMMENT ON FUNCTION bonsai_registry.history(oid, text) IS
    'what the guards compare a source with, and how long the live version has stood';

-- `sound_by` is the reference that passed the source: see src/registry/incumbent.h. One that a
-- deployment by hand has overruled is kept for some runs, in case the source is repaired after all.
CREATE FUNCTION bonsai_registry.keep_survey(model_name text, new_survey jsonb, sound_by text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    former_runs CONSTANT integer := 30;
BEGIN
    IF sound_by = 'deployed' THEN
        UPDATE bonsai_registry.names SET former_survey = survey, former_witness = witness
        WHERE name = model_name;
    ELSIF sound_by = 'former' OR (new_survey -> 'age')::integer > former_runs THEN
        UPDATE bonsai_registry.names SET former_survey = NULL, former_witness = NULL
        WHERE name = model_name AND former_survey IS NOT NULL;
    END IF;
    UPDATE bonsai_registry.names SET survey = new_survey, witness = live_version
    WHERE name = model_name;
END
$$;
COMMENT ON FUNCTION bonsai_registry.keep_survey(text, jsonb, text) IS
    'make a run''s survey the one that later runs are compared with';

-- pg_dump reads a sequence that is configuration even for --schema-only, which then fails for any
-- role that may not use this schema. Leaving the extension is the only way to stop being that.
ALTER EXTENSION bonsai DROP SEQUENCE bonsai_registry.run_ids;
ALTER EXTENSION bonsai ADD SEQUENCE bonsai_registry.run_ids;

-- So after a restore, as after logical replication, the sequence must catch up with the log. With
-- setval, two runs that did so at once could get the same id.
CREATE FUNCTION bonsai_registry.next_run_id()
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    logged bigint := (SELECT coalesce(max(id), 0) FROM bonsai_registry.runs);
    next_id bigint := 0;
BEGIN
    WHILE next_id <= logged LOOP
        next_id := nextval('bonsai_registry.run_ids');
    END LOOP;
    RETURN next_id;
END
$$;
COMMENT ON FUNCTION bonsai_registry.next_run_id() IS 'an id above that of every logged run';

CREATE OR REPLACE FUNCTION bonsai_registry.record_run(caller oid, model_name text, report jsonb,
                                                      started timestamptz, challenger bytea,
                                                      held_out_from float8)
RETURNS @extschema@.bonsai_runs
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    kept_runs CONSTANT integer := 10000;
    run bonsai_registry.runs := jsonb_populate_record(NULL::bonsai_registry.runs, report);
    live integer;
BEGIN
    IF challenger IS NOT NULL THEN
        live := (bonsai_registry.lock(model_name)).live_version;
        IF run.outcome = 'promoted' AND live IS DISTINCT FROM run.live_version THEN
            run.outcome := 'rejected';
            run.reason := format('version %s was deployed during the run, and was not compared',
                                 live);
        END IF;

        run.version := bonsai_registry.add_version(caller, model_name, challenger);
        UPDATE bonsai_registry.versions
        SET metric = run.metric, score = run.score, baseline = run.baseline,
            hold_out = report -> 'hold_out', boundary = held_out_from, scores = report -> 'scores'
        WHERE name = model_name AND version = run.version;
        UPDATE bonsai_registry.names SET hold_out = report -> 'hold_out' WHERE name = model_name;
        IF run.outcome = 'promoted' THEN
            PERFORM bonsai_registry.deploy(caller, model_name, run.version);
        END IF;
        IF report ? 'sound_by' AND live IS NOT DISTINCT FROM run.live_version THEN
            PERFORM bonsai_registry.keep_survey(model_name, report #> '{scores,survey}',
                                                report ->> 'sound_by');
        END IF;
        PERFORM bonsai_registry.prune_versions(model_name, (report -> 'keep_versions')::integer);
    END IF;

    -- A skipped tick must not wait for the rows that a run has deleted.
    IF run.outcome <> 'skipped' THEN
        DELETE FROM bonsai_registry.runs
        WHERE name = model_name AND id <= (SELECT id FROM bonsai_registry.runs
                                           WHERE name = model_name
                                           ORDER BY id DESC OFFSET kept_runs - 1 LIMIT 1);
    END IF;
    run.id := bonsai_registry.next_run_id();
    run.name := model_name;
    run.run_by := pg_get_userbyid(caller);
    run.started := record_run.started;
    run.finished := clock_timestamp();
    INSERT INTO bonsai_registry.runs VALUES (run.*);
    RETURN (run.id, run.name, run.outcome, run.reason, run.version, run.live_version,
            run.comparison, run.metric, run.score, run.live_score, run.rows, run.source,
            run.scheduled, run.run_by, run.started, run.finished);
END
$$;

-- Privileges
--
-- This section stays last: it acts on every object that was created above.

SET LOCAL search_path = pg_catalog, pg_temp;

-- The right to train is the right to execute the functions that start an engine.
CREATE OR REPLACE FUNCTION @extschema@.bonsai_training_functions()
RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(p.oid::regprocedure::text, ', ')
    FROM pg_extension AS e
    JOIN pg_depend AS d ON d.refclassid = 'pg_extension'::regclass AND d.refobjid = e.oid
    JOIN pg_proc AS p ON d.classid = 'pg_proc'::regclass AND d.objid = p.oid
    WHERE e.extname = 'bonsai' AND d.deptype = 'e' AND p.proname IN (
        'bonsai_backtest',
        'bonsai_continue',
        'bonsai_cross_validate',
        'bonsai_devices',
        'bonsai_forecast',
        'bonsai_train',
        'bonsai_train_query')
$$;

-- New objects in bonsai_registry are their owner's alone, whatever the default privileges say.
-- New training functions go to exactly the roles that may execute bonsai_train.
DO $$
DECLARE
    old_objects oid[] := current_setting('bonsai_upgrade.old_objects');
    training text := @extschema@.bonsai_training_functions();
    trainers aclitem[] := (
        SELECT proacl FROM pg_proc
        WHERE oid = '@extschema@.bonsai_train(regclass, text, jsonb)'::regprocedure);
    routine record;
    entry record;
    initial aclitem[];
BEGIN
    PERFORM bonsai_registry.revoke_all(c.oid)
    FROM pg_class AS c
    JOIN pg_depend AS d ON d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e'
    WHERE c.relnamespace = 'bonsai_registry'::regnamespace AND c.oid <> ALL (old_objects);

    FOR routine IN
        SELECT p.oid::regprocedure AS id, p.proowner AS owner, trains,
               coalesce(p.proacl, acldefault('f', p.proowner)) AS acl
        FROM pg_proc AS p
        JOIN pg_depend AS d ON d.classid = 'pg_proc'::regclass AND d.objid = p.oid
        CROSS JOIN LATERAL (SELECT strpos(training, p.oid::regprocedure::text) > 0) AS t (trains)
        WHERE d.deptype = 'e' AND d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'bonsai')
          AND p.oid <> ALL (old_objects)
          AND (trains OR p.pronamespace = 'bonsai_registry'::regnamespace)
    LOOP
        EXECUTE format('REVOKE ALL ON ROUTINE %s FROM PUBLIC', routine.id);
        FOR entry IN SELECT * FROM aclexplode(routine.acl) WHERE grantee NOT IN (0, routine.owner)
        LOOP
            EXECUTE format('REVOKE ALL ON ROUTINE %s FROM %s', routine.id, entry.grantee::regrole);
        END LOOP;
        CONTINUE WHEN NOT routine.trains;

        SELECT proacl INTO initial FROM pg_proc WHERE oid = routine.id;
        FOR entry IN SELECT * FROM aclexplode(trainers) WHERE grantee <> routine.owner LOOP
            EXECUTE format('GRANT EXECUTE ON ROUTINE %s TO %s %s', routine.id,
                           CASE entry.grantee WHEN 0 THEN 'PUBLIC'
                                              ELSE entry.grantee::regrole::text END,
                           CASE WHEN entry.is_grantable THEN 'WITH GRANT OPTION' END);
        END LOOP;

        -- PostgreSQL records a script's grants as the extension's initial privileges, which
        -- pg_dump leaves out because CREATE EXTENSION should make them again. These grants are
        -- the database's own, and no command says so. So the record is put back as it was, along
        -- with the dependencies on its roles that PostgreSQL 17 and later keep.
        UPDATE pg_init_privs SET initprivs = initial
        WHERE classoid = 'pg_proc'::regclass AND objoid = routine.id;
        DELETE FROM pg_shdepend
        WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
          AND classid = 'pg_proc'::regclass AND objid = routine.id
          AND deptype = 'i' AND refobjid <> routine.owner;
    END LOOP;
END
$$;
