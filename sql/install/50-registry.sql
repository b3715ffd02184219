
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
