\echo Use "CREATE EXTENSION bonsai" to load this file. \quit

-- Training

CREATE FUNCTION bonsai_train(source regclass, label text, options jsonb DEFAULT '{}')
RETURNS bytea
AS 'MODULE_PATHNAME', 'bonsai_train' LANGUAGE c VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION bonsai_train(source regclass, label text, options text)
RETURNS bytea
AS 'MODULE_PATHNAME', 'bonsai_train_text' LANGUAGE c VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION bonsai_train_query(query text, label text, options jsonb DEFAULT '{}')
RETURNS bytea
AS 'MODULE_PATHNAME', 'bonsai_train_query' LANGUAGE c VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION bonsai_train_query(query text, label text, options text)
RETURNS bytea
AS 'MODULE_PATHNAME', 'bonsai_train_query_text' LANGUAGE c VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION bonsai_continue(model bytea, source regclass, options jsonb DEFAULT '{}')
RETURNS bytea
AS 'MODULE_PATHNAME', 'bonsai_continue' LANGUAGE c VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION bonsai_continue(model bytea, source regclass, options text)
RETURNS bytea
AS 'MODULE_PATHNAME', 'bonsai_continue_text' LANGUAGE c VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION bonsai_devices()
RETURNS TABLE(id integer, name text, memory_total bigint, memory_free bigint, peers integer[])
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE ROWS 4;

CREATE FUNCTION bonsai_last_run()
RETURNS jsonb
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION bonsai_train(regclass, text, jsonb) IS 'train a model on a table or view';
COMMENT ON FUNCTION bonsai_train_query(text, text, jsonb) IS 'train a model on a query''s rows';
COMMENT ON FUNCTION bonsai_continue(bytea, regclass, jsonb) IS 'add trees to a model';
COMMENT ON FUNCTION bonsai_devices() IS 'the GPUs that training may use';
COMMENT ON FUNCTION bonsai_last_run() IS 'times and resources of this session''s last training';

-- Progress

CREATE FUNCTION bonsai_progress_rows()
RETURNS TABLE(pid integer, datid oid, usesysid oid, relid oid, started timestamptz, phase text,
              rows_read bigint, rows_expected bigint, round integer, rounds_expected integer,
              loss float8, devices integer[], seconds_left float8)
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL SAFE ROWS 4;

CREATE VIEW bonsai_progress AS
SELECT p.pid, d.datname, pg_catalog.pg_get_userbyid(p.usesysid) AS usename, p.relid, p.started,
       p.phase, p.rows_read, p.rows_expected, p.round, p.rounds_expected, p.loss, p.devices,
       pg_catalog.make_interval(secs => p.seconds_left) AS time_left
FROM @extschema@.bonsai_progress_rows() AS p
LEFT JOIN pg_catalog.pg_database AS d ON d.oid OPERATOR(pg_catalog.=) p.datid;

COMMENT ON VIEW bonsai_progress IS 'the trainings that are running or queued';
GRANT SELECT ON bonsai_progress TO PUBLIC;

-- Who may train

-- The right to train is the right to execute the functions that start an engine.
CREATE FUNCTION bonsai_training_functions()
RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(p.oid::regprocedure::text, ', ')
    FROM pg_extension AS e
    JOIN pg_depend AS d ON d.refclassid = 'pg_extension'::regclass AND d.refobjid = e.oid
    JOIN pg_proc AS p ON d.classid = 'pg_proc'::regclass AND d.objid = p.oid
    WHERE e.extname = 'bonsai' AND d.deptype = 'e'
      AND p.proname IN ('bonsai_train', 'bonsai_train_query', 'bonsai_continue', 'bonsai_devices')
$$;

CREATE FUNCTION bonsai_grant_training(role_name text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %I',
                   @extschema@.bonsai_training_functions(), role_name);
END
$$;

CREATE FUNCTION bonsai_revoke_training(role_name text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('REVOKE EXECUTE ON FUNCTION %s FROM %I',
                   @extschema@.bonsai_training_functions(), role_name);
END
$$;

COMMENT ON FUNCTION bonsai_grant_training(text) IS 'let a role train models in this database';
COMMENT ON FUNCTION bonsai_revoke_training(text) IS 'stop a role from training in this database';

REVOKE ALL ON FUNCTION bonsai_grant_training(text), bonsai_revoke_training(text) FROM PUBLIC;
SELECT @extschema@.bonsai_revoke_training('public');
-- A record's overloads are only STABLE, because the value of an enum can be renamed.
-- A row takes about as long as 200 operators, which is what makes a scan go parallel.

CREATE FUNCTION bonsai_predict(model bytea, input record) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 200;
CREATE FUNCTION bonsai_predict(model bytea, input jsonb) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 300;
CREATE FUNCTION bonsai_predict(model bytea, input text) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 600;
CREATE FUNCTION bonsai_predict(model bytea, input float8[]) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 200;

CREATE FUNCTION bonsai_predict_class(model bytea, input record) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 200;
CREATE FUNCTION bonsai_predict_class(model bytea, input jsonb) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 300;
CREATE FUNCTION bonsai_predict_class(model bytea, input text) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 600;
CREATE FUNCTION bonsai_predict_class(model bytea, input float8[]) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 200;

CREATE FUNCTION bonsai_predict_proba(model bytea, input record) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 200;
CREATE FUNCTION bonsai_predict_proba(model bytea, input jsonb) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 300;
CREATE FUNCTION bonsai_predict_proba(model bytea, input text) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 600;
CREATE FUNCTION bonsai_predict_proba(model bytea, input float8[]) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 200;

CREATE FUNCTION bonsai_predict_raw(model bytea, input record) RETURNS float8[]
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 200;
CREATE FUNCTION bonsai_predict_raw(model bytea, input jsonb) RETURNS float8[]
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 300;
CREATE FUNCTION bonsai_predict_raw(model bytea, input text) RETURNS float8[]
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 600;
CREATE FUNCTION bonsai_predict_raw(model bytea, input float8[]) RETURNS float8[]
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 200;

CREATE FUNCTION bonsai_describe(model bytea) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 1000;

CREATE FUNCTION bonsai_model_cache(
    OUT models bigint, OUT memory bigint, OUT fetches bigint, OUT comparisons bigint,
    OUT parses bigint)
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
CREATE FUNCTION bonsai_explain(model bytea, input record)
    RETURNS TABLE (class text, feature text, value text, contribution float8)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 20000 ROWS 20;
CREATE FUNCTION bonsai_explain(model bytea, input jsonb)
    RETURNS TABLE (class text, feature text, value text, contribution float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20000 ROWS 20;
CREATE FUNCTION bonsai_explain(model bytea, input text)
    RETURNS TABLE (class text, feature text, value text, contribution float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20000 ROWS 20;
CREATE FUNCTION bonsai_explain(model bytea, input float8[])
    RETURNS TABLE (class text, feature text, value text, contribution float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20000 ROWS 20;

CREATE FUNCTION bonsai_importance(model bytea)
    RETURNS TABLE (feature text, gain float8, splits bigint)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000 ROWS 20;

CREATE FUNCTION bonsai_history(model bytea)
    RETURNS TABLE (round int, training float8, validation float8, training_metric text,
                   validation_metric text)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000 ROWS 500;

CREATE FUNCTION bonsai_trees(model bytea)
    RETURNS TABLE (tree int, class text, node int, depth int, feature text, part text,
                   threshold float8, left_categories text[], missing_left boolean,
                   unseen_left boolean, left_node int, right_node int, gain float8, value float8,
                   cover float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000 ROWS 20000;
-- Neither library's files name the label, which judging a model needs.
CREATE FUNCTION bonsai_from_xgboost("json" text) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000;
CREATE FUNCTION bonsai_from_xgboost("json" text, label text) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000;

CREATE FUNCTION bonsai_from_lightgbm(model text) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000;
CREATE FUNCTION bonsai_from_lightgbm(model text, label text) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000;

CREATE FUNCTION bonsai_to_xgboost(model bytea) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000;
-- The parts of bonsai_evaluate. A row costs a little more than it does in bonsai_predict.

CREATE FUNCTION bonsai_evaluate_step(internal, bytea, record) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE COST 250;
CREATE FUNCTION bonsai_evaluate_step(internal, bytea, jsonb) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 350;
CREATE FUNCTION bonsai_evaluate_step(internal, bytea, text) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 650;
CREATE FUNCTION bonsai_evaluate_step(internal, bytea, float8[]) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 250;
CREATE FUNCTION bonsai_evaluate_serialize(internal) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION bonsai_evaluate_deserialize(bytea, internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION bonsai_evaluate_combine(internal, internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION bonsai_evaluate_final(internal) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;

-- READ_WRITE, because a ranking's sorted rows can be read only once.

CREATE AGGREGATE bonsai_evaluate(model bytea, input record) (
    SFUNC = @extschema@.bonsai_evaluate_step, STYPE = internal, SSPACE = 65536,
    SERIALFUNC = @extschema@.bonsai_evaluate_serialize,
    DESERIALFUNC = @extschema@.bonsai_evaluate_deserialize,
    COMBINEFUNC = @extschema@.bonsai_evaluate_combine,
    FINALFUNC = @extschema@.bonsai_evaluate_final, FINALFUNC_MODIFY = READ_WRITE, PARALLEL = SAFE);

CREATE AGGREGATE bonsai_evaluate(model bytea, input jsonb) (
    SFUNC = @extschema@.bonsai_evaluate_step, STYPE = internal, SSPACE = 65536,
    SERIALFUNC = @extschema@.bonsai_evaluate_serialize,
    DESERIALFUNC = @extschema@.bonsai_evaluate_deserialize,
    COMBINEFUNC = @extschema@.bonsai_evaluate_combine,
    FINALFUNC = @extschema@.bonsai_evaluate_final, FINALFUNC_MODIFY = READ_WRITE, PARALLEL = SAFE);

CREATE AGGREGATE bonsai_evaluate(model bytea, input text) (
    SFUNC = @extschema@.bonsai_evaluate_step, STYPE = internal, SSPACE = 65536,
    SERIALFUNC = @extschema@.bonsai_evaluate_serialize,
    DESERIALFUNC = @extschema@.bonsai_evaluate_deserialize,
    COMBINEFUNC = @extschema@.bonsai_evaluate_combine,
    FINALFUNC = @extschema@.bonsai_evaluate_final, FINALFUNC_MODIFY = READ_WRITE, PARALLEL = SAFE);

CREATE AGGREGATE bonsai_evaluate(model bytea, input float8[]) (
    SFUNC = @extschema@.bonsai_evaluate_step, STYPE = internal, SSPACE = 65536,
    SERIALFUNC = @extschema@.bonsai_evaluate_serialize,
    DESERIALFUNC = @extschema@.bonsai_evaluate_deserialize,
    COMBINEFUNC = @extschema@.bonsai_evaluate_combine,
    FINALFUNC = @extschema@.bonsai_evaluate_final, FINALFUNC_MODIFY = READ_WRITE, PARALLEL = SAFE);

CREATE FUNCTION bonsai_with_label(
    model bytea, label text, weight text DEFAULT NULL, "group" text DEFAULT NULL) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
-- These read a relation with the caller's rights. It may be a view that calls anything, so they are
-- not parallel safe.

CREATE FUNCTION bonsai_thresholds(model bytea, source regclass)
    RETURNS TABLE (threshold float8, "precision" float8, recall float8, false_positive_rate float8,
                   lift float8, f1 float8, flagged float8, true_positives float8,
                   false_positives float8, false_negatives float8, true_negatives float8)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT COST 100000 ROWS 200;

CREATE FUNCTION bonsai_drift(model bytea, source regclass)
    RETURNS TABLE (feature text, psi float8, null_rate_trained float8, null_rate_now float8,
                   unseen_rate float8)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT COST 100000 ROWS 20;

CREATE FUNCTION bonsai_report(model bytea, source regclass DEFAULT NULL) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000;

-- Sharded tables. Queries are rewritten to call these; nobody needs to call them by hand.

CREATE FUNCTION bonsai_pack(type regtype, VARIADIC "values" "any") RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE;
CREATE FUNCTION bonsai_unpack(pack bytea, count integer, index integer, example anyelement)
    RETURNS anyelement AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION bonsai_answer(model bytea, input record) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 250;
CREATE FUNCTION bonsai_answer(model bytea, input jsonb) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 350;
CREATE FUNCTION bonsai_answer(model bytea, input text) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 650;
CREATE FUNCTION bonsai_answer(model bytea, input float8[]) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 250;

CREATE FUNCTION bonsai_answers_step(bytea, bytea) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 20;
CREATE FUNCTION bonsai_answers_combine(bytea, bytea) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION bonsai_answers_final(bytea) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;

CREATE AGGREGATE bonsai_evaluate_answers(answer bytea) (
    SFUNC = @extschema@.bonsai_answers_step, STYPE = bytea, SSPACE = 65536,
    COMBINEFUNC = @extschema@.bonsai_answers_combine,
    FINALFUNC = @extschema@.bonsai_answers_final, FINALFUNC_MODIFY = READ_WRITE, PARALLEL = SAFE);

-- The registry
--
-- Its tables are in a schema that no other role may use. Each name has a "deed" there: an empty
-- view whose owner and grants are the model's. So DROP ROLE, REASSIGN OWNED and pg_dump treat a
-- model as they treat a table, and no row holds a role's name or OID that could come to mean
-- another role.
--
-- A definer's function cannot see who called it. So each public function is a stub in C, which
-- calls the function of the same name here with the current role as the first argument.

CREATE SCHEMA bonsai_registry;
COMMENT ON SCHEMA bonsai_registry IS 'storage behind bonsai_models and bonsai_runs';

CREATE TABLE bonsai_registry.names (
    name text COLLATE "C" PRIMARY KEY,
    deed name NOT NULL,
    live_version integer,
    last_version integer NOT NULL DEFAULT 0,
    hold_out jsonb
);

-- No foreign keys: they would be in force during a parallel restore, which loads in any order.
CREATE TABLE bonsai_registry.versions (
    name text COLLATE "C",
    version integer,
    model bytea NOT NULL,
    created timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    created_by name NOT NULL,
    deployed timestamptz,
    objective text NOT NULL,
    label text,
    trees integer NOT NULL,
    rows bigint NOT NULL,
    metric text,
    score float8,
    -- If bonsai_retrain made it: the rule that kept rows from it, the least value that a rule by
    -- `latest` held out, and every metric on those rows.
    hold_out jsonb,
    boundary float8,
    scores jsonb,
    PRIMARY KEY (name, version)
);

-- Each session that scores would pay for compression.
ALTER TABLE bonsai_registry.versions ALTER model SET STORAGE EXTERNAL;

SELECT pg_catalog.pg_extension_config_dump('bonsai_registry.names', '');
SELECT pg_catalog.pg_extension_config_dump('bonsai_registry.versions', '');

-- A name whose deed is gone, as after DROP OWNED, falls to the owner of the tables.
CREATE VIEW bonsai_registry.owned_names AS
SELECT n.name, n.live_version, c.oid AS deed, c.relowner AS owner, d.oid IS NULL AS orphaned
FROM bonsai_registry.names AS n
LEFT JOIN pg_catalog.pg_class AS d
       ON d.relname = n.deed AND d.relnamespace = 'bonsai_registry'::pg_catalog.regnamespace
JOIN pg_catalog.pg_class AS c
  ON c.oid = coalesce(d.oid, 'bonsai_registry.names'::pg_catalog.regclass::pg_catalog.oid);

CREATE VIEW bonsai_models WITH (security_barrier) AS
SELECT v.name, v.version, v.version IS NOT DISTINCT FROM n.live_version AS live, v.objective,
       v.label, v.trees, v.rows, v.metric, v.score, pg_catalog.octet_length(v.model) AS bytes,
       v.hold_out, v.created, v.deployed, pg_catalog.pg_get_userbyid(n.owner) AS owner, v.created_by
FROM bonsai_registry.owned_names AS n
JOIN bonsai_registry.versions AS v USING (name)
WHERE pg_catalog.has_table_privilege(n.deed, 'SELECT');

COMMENT ON VIEW bonsai_models IS 'the stored versions of the models that this role may read';
GRANT SELECT ON bonsai_models TO PUBLIC;

-- Returns the name's deed if the caller may UPDATE the model, or is its OWNER.
CREATE FUNCTION bonsai_registry.require(caller oid, model_name text, privilege text)
RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry bonsai_registry.owned_names;
BEGIN
    SELECT * INTO entry FROM bonsai_registry.owned_names WHERE name = model_name;
    IF NOT FOUND THEN
        RAISE undefined_object USING MESSAGE = format('model "%s" does not exist', model_name),
            HINT = 'The view bonsai_models lists the models.';
    ELSIF privilege = 'OWNER' AND NOT pg_has_role(caller, entry.owner, 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('must be owner of model "%s"', model_name),
            HINT = format('Ask its owner, role "%s".', pg_get_userbyid(entry.owner));
    ELSIF privilege = 'UPDATE' AND has_table_privilege(caller, entry.deed, 'UPDATE') IS NOT TRUE THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied to change model "%s"', model_name),
            HINT = format('Choose another name, or ask its owner, role "%s", to call '
                          'bonsai_grant_model.', pg_get_userbyid(entry.owner));
    END IF;
    RETURN entry.deed;
END
$$;

-- Changes to one name follow each other from here to the end of the transaction.
CREATE FUNCTION bonsai_registry.lock(model_name text)
RETURNS bonsai_registry.names
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS
'SELECT * FROM bonsai_registry.names WHERE name = model_name FOR NO KEY UPDATE';

-- Undoes what ALTER DEFAULT PRIVILEGES gave a new relation.
CREATE FUNCTION bonsai_registry.revoke_all(relation regclass)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    grantee oid;
BEGIN
    FOR grantee IN SELECT DISTINCT a.grantee FROM pg_class AS c, aclexplode(c.relacl) AS a
                   WHERE c.oid = relation AND a.grantee <> c.relowner LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', relation,
                       CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END);
    END LOOP;
END
$$;

-- The random part keeps the deed of a dropped name from standing for the next one. Citus would
-- copy the view to every node, so that saving would need them all.
CREATE FUNCTION bonsai_registry.create_deed(model_name text, owner oid)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET citus.enable_ddl_propagation = off AS $$
DECLARE
    new_deed name := right(gen_random_uuid()::text, 12) || ' ' || model_name;
BEGIN
    EXECUTE format('CREATE VIEW bonsai_registry.%I AS SELECT', new_deed);
    PERFORM bonsai_registry.revoke_all(format('bonsai_registry.%I', new_deed)::regclass);
    EXECUTE format('ALTER VIEW bonsai_registry.%I OWNER TO %s', new_deed, owner::regrole);
    UPDATE bonsai_registry.names SET deed = new_deed WHERE name = model_name;
END
$$;

CREATE FUNCTION bonsai_registry.forget(model_name text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM bonsai_registry.versions WHERE name = model_name;
    DELETE FROM bonsai_registry.runs WHERE name = model_name;
END
$$;

-- Makes the name the caller's if it is free. It then cannot be dropped until the transaction ends.
CREATE FUNCTION bonsai_registry.claim(caller oid, model_name text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF octet_length(model_name) NOT BETWEEN 1 AND 200 THEN
        RAISE invalid_name USING MESSAGE = 'a model''s name must have 1 to 200 bytes',
            DETAIL = format('It has %s.', octet_length(model_name));
    END IF;
    LOOP
        PERFORM FROM bonsai_registry.names WHERE name = model_name FOR KEY SHARE;
        EXIT WHEN FOUND;
        INSERT INTO bonsai_registry.names VALUES (model_name, '') ON CONFLICT DO NOTHING;
        IF FOUND THEN
            PERFORM bonsai_registry.create_deed(model_name, caller);
            -- A drop under an old snapshot may have missed a run.
            PERFORM bonsai_registry.forget(model_name);
        END IF;
    END LOOP;
    PERFORM bonsai_registry.require(caller, model_name, 'UPDATE');
END
$$;

CREATE FUNCTION bonsai_registry.add_version(caller oid, model_name text, new_model bytea)
RETURNS integer
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    about jsonb := @extschema@.bonsai_describe(new_model);
    next_version integer;
BEGIN
    UPDATE bonsai_registry.names SET last_version = last_version + 1 WHERE name = model_name
    RETURNING last_version INTO STRICT next_version;
    INSERT INTO bonsai_registry.versions
           (name, version, model, created_by, objective, label, trees, rows, metric, score)
    VALUES (model_name, next_version, new_model, pg_get_userbyid(caller), about ->> 'objective',
            about ->> 'label', (about -> 'trees')::integer, (about -> 'rows')::bigint,
            about #>> '{validation,metric}', (about #>> '{validation,score}')::float8);
    RETURN next_version;
END
$$;

CREATE FUNCTION bonsai_registry.require_version(model_name text, wanted integer)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM bonsai_registry.versions
                   WHERE name = model_name AND version = wanted) THEN
        RAISE undefined_object USING
            MESSAGE = format('model "%s" has no version %s', model_name, wanted),
            HINT = 'The view bonsai_models lists the versions.';
    END IF;
END
$$;

CREATE FUNCTION bonsai_registry.deploy(caller oid, model_name text, wanted integer)
RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry bonsai_registry.names := bonsai_registry.lock(model_name);
BEGIN
    PERFORM bonsai_registry.require(caller, model_name, 'UPDATE');
    PERFORM bonsai_registry.require_version(model_name, wanted);
    UPDATE bonsai_registry.versions SET deployed = clock_timestamp()
    WHERE name = model_name AND version = wanted;
    UPDATE bonsai_registry.names SET live_version = wanted WHERE name = model_name;
    RETURN entry.live_version;
END
$$;

CREATE FUNCTION bonsai_registry.save(caller oid, model_name text, new_model bytea)
RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    saved integer;
BEGIN
    PERFORM bonsai_registry.claim(caller, model_name);
    saved := bonsai_registry.add_version(caller, model_name, new_model);
    PERFORM bonsai_registry.deploy(caller, model_name, saved);
    RETURN saved;
END
$$;

CREATE FUNCTION bonsai_registry.drop(caller oid, model_name text, unwanted integer)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    entry bonsai_registry.names;
    deed regclass;
BEGIN
    IF unwanted IS NULL THEN
        -- This waits for a retraining, so it must not hold the lock that one needs to finish.
        PERFORM bonsai_registry.require(caller, model_name, 'OWNER');
        PERFORM FROM bonsai_registry.names WHERE name = model_name FOR UPDATE;
        deed := bonsai_registry.require(caller, model_name, 'OWNER');
        PERFORM bonsai_registry.remove_jobs(caller, model_name, false);
        PERFORM bonsai_registry.forget(model_name);
        DELETE FROM bonsai_registry.names WHERE name = model_name;
        IF deed <> 'bonsai_registry.names'::regclass THEN
            EXECUTE format('DROP VIEW %s', deed);
        END IF;
        RETURN;
    END IF;

    entry := bonsai_registry.lock(model_name);
    PERFORM bonsai_registry.require(caller, model_name, 'UPDATE');
    PERFORM bonsai_registry.require_version(model_name, unwanted);
    IF unwanted = entry.live_version THEN
        RAISE object_in_use USING
            MESSAGE = format('version %s of model "%s" is live', unwanted, model_name),
            HINT = 'Deploy another version first, or leave the version out to drop the model.';
    END IF;
    DELETE FROM bonsai_registry.versions WHERE name = model_name AND version = unwanted;
END
$$;

-- For its owner alone: the name's own deed, which an orphan is given first.
CREATE FUNCTION bonsai_registry.own_deed(caller oid, model_name text)
RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM bonsai_registry.lock(model_name);
    PERFORM bonsai_registry.require(caller, model_name, 'OWNER');
    PERFORM bonsai_registry.create_deed(name, owner)
    FROM bonsai_registry.owned_names WHERE name = model_name AND orphaned;
    RETURN bonsai_registry.require(caller, model_name, 'OWNER');
END
$$;

CREATE FUNCTION bonsai_registry.grant_model(caller oid, model_name text, role_name text,
                                            privilege text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    privileges text := CASE lower(privilege) WHEN 'read' THEN 'SELECT'
                                             WHEN 'write' THEN 'SELECT, UPDATE' END;
BEGIN
    IF privileges IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown privilege "%s"', privilege),
            HINT = 'Grant ''read'' or ''write''.';
    END IF;
    EXECUTE format('GRANT %s ON %s TO %I', privileges,
                   bonsai_registry.own_deed(caller, model_name), role_name);
END
$$;

CREATE FUNCTION bonsai_registry.revoke_model(caller oid, model_name text, role_name text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('REVOKE ALL ON %s FROM %I', bonsai_registry.own_deed(caller, model_name),
                   role_name);
END
$$;

CREATE FUNCTION bonsai_registry.set_owner(caller oid, model_name text, role_name text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    deed regclass := bonsai_registry.own_deed(caller, model_name);
BEGIN
    IF NOT pg_has_role(caller, role_name::name, 'MEMBER') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('must be member of role "%s"', role_name),
            HINT = 'Share the model with bonsai_grant_model instead.';
    END IF;
    EXECUTE format('ALTER VIEW %s OWNER TO %I', deed, role_name);
END
$$;

CREATE FUNCTION bonsai_model(name text, version integer DEFAULT NULL) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE;
CREATE FUNCTION bonsai_save(name text, model bytea) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION bonsai_deploy(name text, version integer) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION bonsai_drop(name text, version integer DEFAULT NULL) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION bonsai_grant_model(name text, role_name text, privilege text DEFAULT 'read')
    RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION bonsai_revoke_model(name text, role_name text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION bonsai_set_owner(name text, role_name text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C;

COMMENT ON FUNCTION bonsai_model(text, integer) IS 'the live version of a model, or the given one';
COMMENT ON FUNCTION bonsai_save(text, bytea) IS 'store a model''s next version and make it live';
COMMENT ON FUNCTION bonsai_deploy(text, integer) IS 'make a version live; returns the one before';
COMMENT ON FUNCTION bonsai_drop(text, integer) IS 'remove a version, or a model with its history';
COMMENT ON FUNCTION bonsai_grant_model(text, text, text) IS 'let a role read or write a model';
COMMENT ON FUNCTION bonsai_revoke_model(text, text) IS 'take back what a role was granted';
COMMENT ON FUNCTION bonsai_set_owner(text, text) IS 'give a model to another role';

-- Retraining

CREATE SEQUENCE bonsai_registry.run_ids;

CREATE TABLE bonsai_registry.runs (
    id bigint,
    name text COLLATE "C",
    outcome text NOT NULL CHECK (outcome IN ('promoted', 'rejected', 'skipped', 'failed')),
    reason text NOT NULL,
    version integer,
    live_version integer,
    comparison text,
    metric text,
    score float8,
    live_score float8,
    rows bigint,
    source text,
    scheduled boolean NOT NULL,
    run_by name NOT NULL,
    started timestamptz NOT NULL,
    finished timestamptz NOT NULL,
    PRIMARY KEY (name, id)
);

SELECT pg_catalog.pg_extension_config_dump('bonsai_registry.runs', '');
SELECT pg_catalog.pg_extension_config_dump('bonsai_registry.run_ids', '');

-- An error can quote a value of the source, which the right to score does not cover.
CREATE VIEW bonsai_runs WITH (security_barrier) AS
SELECT r.id, r.name, r.outcome,
       CASE WHEN r.outcome <> 'failed' OR pg_catalog.has_table_privilege(n.deed, 'UPDATE')
            THEN r.reason ELSE '<insufficient privilege>' END AS reason,
       r.version, r.live_version, r.comparison, r.metric, r.score, r.live_score, r.rows, r.source,
       r.scheduled, r.run_by, r.started, r.finished
FROM bonsai_registry.owned_names AS n
JOIN bonsai_registry.runs AS r USING (name)
WHERE pg_catalog.has_table_privilege(n.deed, 'SELECT');

COMMENT ON VIEW bonsai_runs IS 'the outcome of each retraining of the models that this role may read';
GRANT SELECT ON bonsai_runs TO PUBLIC;

CREATE FUNCTION bonsai_registry.admit(caller oid, model_name text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT has_function_privilege(caller, '@extschema@.bonsai_train(regclass, text, jsonb)',
                                  'EXECUTE') THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to train',
            HINT = format('A superuser can allow it with SELECT bonsai_grant_training(%L).',
                          pg_get_userbyid(caller));
    END IF;
    PERFORM bonsai_registry.claim(caller, model_name);
END
$$;

-- pg_cron keeps the ticks that fall during a run, and fires them when it ends. Ticks are due at
-- the start of a minute, so a late one is known by the run that was going at that time.
CREATE FUNCTION bonsai_registry.tick_was_overrun(caller oid, model_name text)
RETURNS boolean
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT EXISTS (
        SELECT FROM bonsai_registry.runs, date_trunc('minute', statement_timestamp()) AS due
        WHERE name = model_name AND outcome <> 'skipped'
          AND (due BETWEEN started AND finished OR statement_timestamp() BETWEEN started AND finished))
$$;

CREATE FUNCTION bonsai_registry.incumbent(
    caller oid, model_name text, OUT stored_rule jsonb, OUT version integer, OUT model bytea,
    OUT hold_out jsonb, OUT boundary float8, OUT scores jsonb)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT n.hold_out, v.version, v.model, v.hold_out, v.boundary, v.scores
    FROM bonsai_registry.names AS n
    LEFT JOIN bonsai_registry.versions AS v ON v.name = n.name AND v.version = n.live_version
    WHERE n.name = model_name
$$;

-- Versions that were once live outlast those that never were, so that a string of bad nights
-- leaves something to roll back to.
CREATE FUNCTION bonsai_registry.prune_versions(model_name text, keep integer)
RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM bonsai_registry.versions
    WHERE name = model_name AND version IN (
        SELECT v.version
        FROM bonsai_registry.versions AS v JOIN bonsai_registry.names AS n USING (name)
        WHERE name = model_name
        ORDER BY v.version IN (n.live_version, n.last_version) DESC, v.deployed DESC NULLS LAST,
                 v.version DESC
        OFFSET keep)
$$;

-- `report` has the columns of a run, and for a challenger also those of its version.
CREATE FUNCTION bonsai_registry.record_run(caller oid, model_name text, report jsonb,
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
        SET metric = run.metric, score = run.score, hold_out = report -> 'hold_out',
            boundary = held_out_from, scores = report -> 'scores'
        WHERE name = model_name AND version = run.version;
        UPDATE bonsai_registry.names SET hold_out = report -> 'hold_out' WHERE name = model_name;
        IF run.outcome = 'promoted' THEN
            PERFORM bonsai_registry.deploy(caller, model_name, run.version);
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
    run.id := nextval('bonsai_registry.run_ids');
    run.name := model_name;
    run.run_by := pg_get_userbyid(caller);
    run.started := record_run.started;
    run.finished := clock_timestamp();
    INSERT INTO bonsai_registry.runs VALUES (run.*);
    RETURN run;
END
$$;

CREATE FUNCTION bonsai_retrain(name text, source regclass, label text, options jsonb DEFAULT '{}')
    RETURNS @extschema@.bonsai_runs AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION bonsai_retrain(name text, source regclass, label text, options text)
    RETURNS @extschema@.bonsai_runs AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION bonsai_key_hash(key record) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 10;

COMMENT ON FUNCTION bonsai_retrain(text, regclass, text, jsonb) IS
    'train a challenger, and make it live if it is no worse';
COMMENT ON FUNCTION bonsai_key_hash(record) IS
    'a number from 0 to 1; bonsai_retrain holds out the keys for which it is below the fraction';

-- Schedules

-- Some releases of pg_cron keep only 63 bytes of a job's name.
CREATE FUNCTION bonsai_registry.job_name(caller oid, model_name text)
RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'bonsai:' || CASE WHEN octet_length(model_name) <= 56 THEN model_name
                        ELSE left(encode(sha256(convert_to(model_name, 'UTF8')), 'hex'), 56) END
$$;

-- A model has one schedule, whichever of the roles that may change it made the job.
CREATE FUNCTION bonsai_registry.remove_jobs(caller oid, model_name text, keep_callers boolean)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron') THEN
        RETURN false;
    END IF;
    DELETE FROM cron.job
    WHERE jobname::text = bonsai_registry.job_name(caller, model_name) COLLATE "C"
      AND database = current_database()
      AND NOT (keep_callers AND username = pg_get_userbyid(caller));
    RETURN FOUND;
END
$$;

CREATE FUNCTION bonsai_registry.unschedule(caller oid, model_name text)
RETURNS boolean
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT bonsai_registry.require(caller, model_name, 'UPDATE');
    SELECT bonsai_registry.remove_jobs(caller, model_name, false);
$$;

CREATE FUNCTION bonsai_schedule(name text, schedule text, source regclass, label text,
                                options jsonb DEFAULT '{}')
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION bonsai_schedule(name text, schedule text, source regclass, label text, options text)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION bonsai_unschedule(name text) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C;

COMMENT ON FUNCTION bonsai_schedule(text, text, regclass, text, jsonb) IS
    'have pg_cron call bonsai_retrain as this role; returns the job''s id';
COMMENT ON FUNCTION bonsai_unschedule(text) IS 'end a model''s schedule; false if it had none';

-- The registry's functions believe their first argument, so only the stubs in C may reach them.
-- PUBLIC is not the only grantee where there are default privileges.
DO $$
DECLARE
    grantee text;
    kind text;
BEGIN
    FOR grantee IN
        SELECT 'PUBLIC'
        UNION
        SELECT a.grantee::pg_catalog.regrole::pg_catalog.text
        FROM pg_catalog.pg_default_acl AS d, pg_catalog.aclexplode(d.defaclacl) AS a
        WHERE a.grantee <> 0 AND pg_catalog.pg_get_userbyid(a.grantee) <> CURRENT_USER
    LOOP
        FOREACH kind IN ARRAY ARRAY['SCHEMA', 'ALL FUNCTIONS IN SCHEMA', 'ALL TABLES IN SCHEMA',
                                    'ALL SEQUENCES IN SCHEMA'] LOOP
            EXECUTE pg_catalog.format('REVOKE ALL ON %s bonsai_registry FROM %s',
                                      VARIADIC ARRAY[kind, grantee]);
        END LOOP;
    END LOOP;
END
$$;
