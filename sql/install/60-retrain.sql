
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
