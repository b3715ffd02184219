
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
