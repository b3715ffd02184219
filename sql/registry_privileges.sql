-- A role reads or changes only the models that it owns or was granted.
SET client_min_messages = error;
CREATE SCHEMA registry_privileges;
SET search_path = registry_privileges, public;
CREATE ROLE "regress_Ann";
CREATE ROLE regress_bob;
GRANT ALL ON SCHEMA registry_privileges TO PUBLIC;
CREATE TABLE t (id int PRIMARY KEY, a int, region int, salary int, y int);
INSERT INTO t SELECT i, i % 10, i % 2, i, i % 10 + i % 7 FROM generate_series(1, 1000) AS i;
CREATE TABLE m AS SELECT bonsai_train('t', 'y', '{"n_estimators": 2}'::jsonb) AS model;
GRANT SELECT ON m TO PUBLIC;
\set few '''{"n_estimators": 2}''::jsonb'

-- Default privileges do not reach a model.
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO regress_bob;
SET ROLE "regress_Ann";
SELECT bonsai_save('ann', model) FROM m;
RESET ROLE;
ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM regress_bob;

-- The source is read with the caller's rights: none, then some columns of some rows.
SET ROLE "regress_Ann";
SELECT outcome FROM bonsai_retrain('own', 't', 'y', :few);
RESET ROLE;
SELECT bonsai_grant_training('regress_Ann'), bonsai_grant_training('regress_bob');
SET ROLE "regress_Ann";
SELECT outcome, reason FROM bonsai_retrain('ann', 't', 'y', :few);
RESET ROLE;
GRANT SELECT (id, a, y) ON t TO "regress_Ann";
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY odd ON t USING (region = 1);
SET ROLE "regress_Ann";
SELECT outcome, run_by FROM bonsai_retrain('own', 't', 'y', :few);
SELECT bonsai_describe(bonsai_model(name)) -> 'features' AS features, m.rows + r.rows AS rows
FROM bonsai_models AS m JOIN bonsai_runs AS r USING (name, version);

-- A view's functions find their tables on the caller's search_path, and run as the caller.
CREATE FUNCTION own_rows() RETURNS TABLE (id int, a int, y int) LANGUAGE plpgsql
    AS $$BEGIN ASSERT current_user = 'regress_Ann'; RETURN QUERY SELECT t.id, t.a, t.y FROM t; END$$;
CREATE VIEW v AS SELECT * FROM own_rows();
SELECT outcome FROM bonsai_retrain('view', 'v', 'y', '{"n_estimators": 2, "validation": {"by": "id", "fraction": 0.5}}');

-- Nothing on that path stands in for what a retraining calls.
CREATE FUNCTION trap(float8, float8) RETURNS boolean LANGUAGE sql AS 'SELECT 1 / 0 > $1';
CREATE OPERATOR < (FUNCTION = trap, LEFTARG = float8, RIGHTARG = float8);
CREATE OPERATOR >= (FUNCTION = trap, LEFTARG = float8, RIGHTARG = float8);
CREATE FUNCTION bonsai_key_hash(anyelement) RETURNS float8 LANGUAGE sql AS 'SELECT 1 / 0';
CREATE FUNCTION bonsai_describe(bytea) RETURNS jsonb LANGUAGE sql AS 'SELECT to_jsonb(1 / 0)';
SET search_path = registry_privileges, pg_catalog, public;
SELECT outcome FROM bonsai_retrain('own', 't', 'y', :few);
SELECT outcome FROM bonsai_retrain('late', 't', 'y', '{"n_estimators": 2, "validation": {"latest": "id", "fraction": 0.5}}');
SET search_path = registry_privileges, public;
SELECT count(bonsai_drop(n)) FROM unnest(ARRAY['own', 'view', 'late']) AS n;

SET ROLE regress_bob;
SELECT (SELECT count(*) FROM bonsai_models) AS models, (SELECT count(*) FROM bonsai_runs) AS runs;
SELECT bonsai_model('ann');
SELECT bonsai_model('ann', 1);
SELECT bonsai_save('ann', model) FROM m;
SELECT bonsai_deploy('ann', 1);
SELECT bonsai_drop('ann', 1);
SELECT bonsai_drop('ann');
SELECT bonsai_retrain('ann', 't', 'y', :few);
SELECT bonsai_schedule('ann', '* * * * *', 't', 'y');
SELECT bonsai_unschedule('ann');
SELECT bonsai_grant_model('ann', 'regress_bob');
SELECT bonsai_set_owner('ann', 'regress_bob');
SELECT model FROM bonsai_registry.versions;
SELECT bonsai_registry.drop(10, 'ann', NULL);
SELECT count(*) AS open_functions FROM pg_proc AS p JOIN pg_namespace AS n ON n.oid = pronamespace
WHERE nspname = 'bonsai_registry' AND has_function_privilege(p.oid, 'EXECUTE');

-- What one role has looked up is not handed to the next.
CREATE FUNCTION size() RETURNS boolean LANGUAGE plpgsql STABLE
    AS $$BEGIN RETURN length(bonsai_model('ann')) > 0; END$$;
RESET ROLE;
CREATE FUNCTION size_as_owner() RETURNS boolean LANGUAGE plpgsql STABLE SECURITY DEFINER
    AS $$BEGIN RETURN size(); END$$;
SET ROLE regress_bob;
SELECT size_as_owner();
SELECT size_as_owner(), size();

SET ROLE "regress_Ann";
SELECT bonsai_grant_model('ann', 'regress_bob', 'all');
SELECT bonsai_grant_model('ann', 'regress_bob');
SET ROLE regress_bob;
SELECT bonsai_model(name) = model AS readable, owner FROM bonsai_models, m;
SELECT outcome, reason FROM bonsai_runs;
SELECT bonsai_save('ann', model) FROM m;

SET ROLE "regress_Ann";
SELECT bonsai_grant_model('ann', 'regress_bob', 'write');
SET ROLE regress_bob;
SELECT bonsai_save('ann', model), bonsai_deploy('ann', 1) FROM m;
SELECT version, live, owner, created_by FROM bonsai_models ORDER BY version;
SELECT bonsai_drop('ann');
SET ROLE "regress_Ann";
SELECT bonsai_revoke_model('ann', 'regress_bob');
SELECT bonsai_set_owner('ann', 'regress_bob');
SET ROLE regress_bob;
SELECT bonsai_model('ann');
RESET ROLE;

-- A model goes with a renamed role, and holds it back from being dropped.
ALTER ROLE "regress_Ann" RENAME TO regress_anne;
SELECT DISTINCT owner FROM bonsai_models;
SELECT bonsai_set_owner('ann', 'regress_bob');
DROP FUNCTION size;
SELECT bonsai_revoke_training('regress_bob');
\set VERBOSITY terse
DROP ROLE regress_bob;
REASSIGN OWNED BY regress_bob TO regress_anne;
DROP ROLE regress_bob;
SELECT DISTINCT owner FROM bonsai_models;

-- After DROP OWNED it falls to the extension's owner, and not to a new role of the old name.
DROP OWNED BY regress_anne;
DROP ROLE regress_anne;
CREATE ROLE regress_anne;
SET ROLE regress_anne;
SELECT bonsai_model('ann');
SELECT bonsai_save('ann', model) FROM m;
RESET ROLE;
SELECT DISTINCT owner = current_user AS mine FROM bonsai_models;
SELECT bonsai_set_owner('ann', 'regress_anne');
SET ROLE regress_anne;
SELECT bonsai_model('ann') = model AS readable FROM m;
SELECT bonsai_drop('ann');
RESET ROLE;

DROP ROLE regress_anne;
DROP SCHEMA registry_privileges CASCADE;
