-- On every scan path, rows that a role may not read reach neither the model nor an error.
SET client_min_messages = error;
CREATE SCHEMA train_policies;
SET search_path = train_policies, public;
CREATE ROLE regress_tenant;
GRANT USAGE, CREATE ON SCHEMA train_policies TO regress_tenant;
SELECT FROM bonsai_grant_training('regress_tenant');

-- Any one of the other tenant's rows would be an error, for its label.
CREATE TABLE all_rows AS
SELECT CASE WHEN i % 4 > 0 THEN 'regress_tenant' ELSE 'other' END AS tenant, i % 10 AS a,
       CASE WHEN i % 4 > 0 THEN i % 10 + i % 7 ELSE 'NaN'::float8 END AS y
FROM generate_series(1, 2000) AS i;
CREATE TABLE members AS SELECT 'regress_tenant' AS tenant;
CREATE TABLE m AS
SELECT bonsai_train_query('SELECT a, y FROM all_rows JOIN members USING (tenant)', 'y',
                          '{"n_estimators": 3}') AS model;

CREATE TABLE parted (LIKE all_rows) PARTITION BY LIST (a);
CREATE TABLE low PARTITION OF parted FOR VALUES IN (0, 1, 2, 3);
CREATE TABLE high PARTITION OF parted DEFAULT;
INSERT INTO parted TABLE all_rows;
ALTER TABLE parted ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON parted USING (tenant = current_user);

CREATE TABLE by_subquery AS TABLE all_rows;
CREATE POLICY everything ON by_subquery USING (true);
CREATE POLICY own ON by_subquery AS RESTRICTIVE USING (tenant IN (TABLE members));
ALTER TABLE by_subquery ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, OWNER TO regress_tenant;

CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM all_rows WHERE tenant = current_user;
CREATE VIEW invoker WITH (security_invoker) AS TABLE parted;
CREATE VIEW closed WITH (security_invoker) AS TABLE all_rows;
GRANT SELECT ON m, members, parted, barrier, invoker, closed TO regress_tenant;

SET ROLE regress_tenant;
CREATE FUNCTION watch(y float8) RETURNS boolean LANGUAGE plpgsql PARALLEL SAFE COST 0.0001 AS
$$ BEGIN ASSERT y <> 'NaN', 'a hidden row was seen'; RETURN true; END $$;
CREATE FUNCTION compare(query text, workers int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    ASSERT bonsai_train_query(query, 'y', jsonb_build_object('n_estimators', 3, 'scan_workers', workers))
           = (TABLE m), 'another model';
    RETURN bonsai_last_run() ->> 'scan_path';
END
$$;
SELECT source, compare(format('SELECT a, y FROM %s', source), 0) AS alone,
       compare(format('SELECT a, y FROM %s', source), 1) AS with_worker,
       compare(format('SELECT a + 0 AS a, y FROM %s WHERE watch(y)', source), 0) AS watched,
       compare(format('SELECT a + 0 AS a, y FROM %s WHERE watch(y)', source), 1) AS by_worker
FROM unnest(ARRAY['parted', 'by_subquery', 'barrier', 'invoker']) AS source;
SELECT bonsai_train('low', 'y');
SELECT bonsai_train('closed', 'y');

-- Whatever the extension has that a role can call by hand returns or raises an ordinary error.
CREATE VIEW functions AS
SELECT p.* FROM pg_proc AS p JOIN pg_depend AS d ON (d.classid, d.objid) = (p.tableoid, p.oid)
WHERE d.deptype = 'e' AND d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'bonsai');
CREATE FUNCTION outcome(function functions, samples jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT count(*) FROM (SELECT %s(%s) AS result OFFSET 0) AS s WHERE result IS NULL',
                   function.pronamespace::regnamespace || '.' || quote_ident(function.proname),
                   (SELECT string_agg(format('%L::%s', samples ->> type::text, type), ', ' ORDER BY n)
                    FROM unnest(function.proargtypes::regtype[]) WITH ORDINALITY AS a (type, n)));
    RAISE 'undo';
EXCEPTION WHEN OTHERS THEN
    RETURN CASE WHEN SQLSTATE LIKE 'XX%' THEN SQLERRM END;
END
$$;
SELECT count(*) > 100 AS many, string_agg(proname || ': ' || outcome(f, samples), '; ') AS internal_errors
FROM functions AS f,
     unnest(ARRAY['{}', '{"bytea": "BONSAI", "text": "", "regclass": "1", "jsonb": "1", "integer": -1}']::jsonb[])
         AS samples
WHERE NOT 'internal'::regtype = ANY (proargtypes);

-- Nothing on the caller's search_path can redirect the extension's SQL.
SELECT proname AS without_search_path FROM functions
WHERE prokind <> 'a' AND prolang <> (SELECT oid FROM pg_language WHERE lanname = 'c')
  AND prosqlbody IS NULL AND NOT coalesce('search_path=pg_catalog, pg_temp' = ANY (proconfig), false);
RESET ROLE;

SELECT FROM bonsai_revoke_training('regress_tenant');
DROP SCHEMA train_policies CASCADE;
DROP ROLE regress_tenant;
