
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
