-- A role trains only if it may, and on exactly what it may read.
SET client_min_messages = error;
CREATE SCHEMA train_privileges;
SET search_path = train_privileges, public;
CREATE ROLE "regress_Analyst";
GRANT USAGE, CREATE ON SCHEMA train_privileges TO "regress_Analyst";
\set few '''{"n_estimators": 5}''::jsonb'

CREATE TABLE staff AS
SELECT i % 10 AS a, i % 3 AS region, i AS salary, i % 10 + i % 3 * 5 AS y
FROM generate_series(1, 3000) AS i;
CREATE TABLE closed AS TABLE staff;
ALTER TABLE staff ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_region ON staff USING (region = 1);
GRANT SELECT (a, region, y) ON staff TO "regress_Analyst";
CREATE VIEW opening WITH (security_barrier) AS SELECT a, region, y FROM closed WHERE region = 1;
CREATE TABLE m AS SELECT bonsai_train_query('TABLE opening LIMIT 1e6', 'y', :few) AS model;
GRANT SELECT ON m, opening TO "regress_Analyst";

SET ROLE "regress_Analyst";
SELECT bonsai_train('staff', 'y');
SELECT bonsai_train('staff', 'y', '<>'::text);
SELECT bonsai_train_query('TABLE opening', 'y');
SELECT bonsai_continue(model, 'staff') FROM m;
SELECT * FROM bonsai_devices();
SELECT bonsai_grant_training('regress_Analyst');
SELECT bonsai_predict(model, ARRAY[1, 1]::float8[]) > 0 AS scores
FROM m;
RESET ROLE;

SELECT bonsai_grant_training('regress_Analyst');
SET ROLE "regress_Analyst";
SELECT source, workers,
       bonsai_train(source::regclass, 'y', :few || jsonb_build_object('scan_workers', workers))
           = model AS same,
       bonsai_last_run() ->> 'scan_path' AS path
FROM m, (VALUES ('staff', 0), ('staff', 2), ('opening', 0), ('opening', 2)) AS v (source, workers);

SELECT bonsai_train('staff', 'y', '{"features": ["a", "salary"]}');
SELECT bonsai_train('staff', 'y', '{"weight": "salary", "scan_workers": 2}');
SELECT bonsai_train('staff', 'salary');
SELECT bonsai_train('closed', 'y');
SELECT bonsai_train_query('SELECT a, y FROM staff WHERE salary > 5', 'y');
SET row_security = off;
SELECT bonsai_train('staff', 'y');
RESET row_security;

-- A name is only ever a name.
SELECT bonsai_train('staff', 'y" FROM closed --');

-- The administrator's limits are not the role's to change.
SET bonsai.max_threads = 99;
SET bonsai.allowed_devices = 'all';
RESET ROLE;

SELECT bonsai_revoke_training('regress_Analyst');
SET ROLE "regress_Analyst";
SELECT bonsai_train('staff', 'y');
RESET ROLE;
\set VERBOSITY terse
SELECT bonsai_grant_training('regress_nobody; SELECT 1');

DROP SCHEMA train_privileges CASCADE;
DROP ROLE "regress_Analyst";
