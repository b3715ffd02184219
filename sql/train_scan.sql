-- The same rows give the same bytes, however they are stored, scanned and divided.
SET client_min_messages = error;
CREATE SCHEMA train_scan;
SET search_path = train_scan, public;

-- Alignments and widths in awkward orders, NULLs, short and toasted texts, and unread columns.
CREATE TABLE plain AS
SELECT (i % 3 = 0) AS flag, (i % 17)::real AS r1, nullif(i % 19, 3)::real AS r2,
       (i % 23)::float8 AS d1, (i % 7)::smallint AS small, 'k' || i % 31 AS word,
       (i % 29)::real AS r3, box(point(i, i), point(0, 0)) AS unread, (i % 11)::real AS r4, (i % 13)::float8 AS d2,
       CASE WHEN i % 5 > 0 THEN repeat(md5((i % 4)::text), CASE i % 400 WHEN 1 THEN 400 ELSE 5 END)
       END AS long_text,
       (i % 41 / 4.0)::numeric(6, 2) AS amount, (i % 6)::text::name AS tag,
       timestamptz '2024-01-01 00:00Z' + i * interval '77 min' AS at, i % 9 * interval '1 h' AS span,
       CASE WHEN i % 50 > 0 THEN (hashint4(i) % 100 + i % 17 * 9 + i % 31 * 5)::real END AS y
FROM generate_series(1, 4000) AS i;

-- Sampling and a hold-out make the model depend on every value of every row.
CREATE FUNCTION trained(query text, options jsonb DEFAULT '{}') RETURNS bytea LANGUAGE sql AS $$
    SELECT bonsai_train_query(query, 'y', '{"n_estimators": 4, "subsample": 0.7, "validation": 0.2,
                                            "scan_workers": 0}' || options)
$$;
CREATE TABLE m AS SELECT trained('TABLE plain LIMIT 1e6') AS model;
SELECT bonsai_last_run() ->> 'scan_path' AS path;
SELECT trained('TABLE plain LIMIT 3998') = model AS same_without_one_row FROM m;

CREATE FUNCTION compare(query text, options jsonb DEFAULT '{}',
                        OUT same boolean, OUT path text, OUT workers int)
LANGUAGE plpgsql AS $$
BEGIN
    same := trained(query, options) = (TABLE m);
    path := bonsai_last_run() ->> 'scan_path';
    workers := bonsai_last_run() ->> 'scan_workers';
END
$$;

CREATE TABLE shuffled AS SELECT * FROM plain ORDER BY md5(at::text);
CREATE TEMPORARY TABLE temporary AS TABLE plain;

CREATE TABLE padded AS TABLE plain;
INSERT INTO padded SELECT * FROM plain LIMIT 500;
UPDATE padded SET small = 99 WHERE ctid IN (SELECT ctid FROM padded ORDER BY ctid DESC LIMIT 500);
CREATE VIEW filtered AS SELECT * FROM padded WHERE small < 99;
CREATE VIEW barrier WITH (security_barrier) AS TABLE filtered;

CREATE VIEW computed AS
SELECT flag, r1 + 0::real AS r1, r2, d1, small, lower(word) AS word, r3, r4, d2, long_text, amount,
       tag, at, span, y
FROM plain;
CREATE TABLE words AS SELECT DISTINCT word FROM plain;

-- A partition with its columns in another order, and one with a dropped column.
CREATE TABLE parted (LIKE plain) PARTITION BY RANGE (d1);
CREATE TABLE reversed AS
SELECT y, span, at, tag, amount, long_text, d2, r4, unread, r3, word, small, d1, r2, r1, flag
FROM plain WHERE d1 < 10;
CREATE TABLE holed AS SELECT 'gone'::text AS dropped, * FROM plain WHERE d1 >= 10;
ALTER TABLE holed DROP dropped;
ALTER TABLE parted ATTACH PARTITION reversed FOR VALUES FROM (0) TO (10);
ALTER TABLE parted ATTACH PARTITION holed DEFAULT;

CREATE TABLE parent AS SELECT * FROM plain WHERE flag;
CREATE TABLE child (extra int) INHERITS (parent);
INSERT INTO child SELECT * FROM plain WHERE NOT flag;

CREATE DOMAIN measure AS real;
CREATE DOMAIN label AS text;
CREATE TABLE domains AS TABLE plain;
ALTER TABLE domains ALTER r1 TYPE measure, ALTER y TYPE measure, ALTER word TYPE label;

CREATE TABLE toasted (LIKE plain);
ALTER TABLE toasted ALTER long_text SET STORAGE EXTERNAL;
INSERT INTO toasted
SELECT flag, r1, r2, d1, small, word, r3, unread, r4, d2, long_text || '', amount, tag, at, span, y
FROM plain;

SELECT query, serial.same AND parallel.same AS same, serial.path, parallel.path, parallel.workers
FROM unnest(ARRAY['TABLE plain', 'TABLE shuffled', 'TABLE temporary', 'TABLE filtered',
                  'TABLE barrier', 'TABLE computed', 'TABLE parted', 'TABLE parent',
                  'TABLE domains', 'TABLE toasted',
                  'SELECT plain.* FROM plain JOIN words USING (word)',
                  'SELECT * FROM plain ORDER BY r3']) AS query,
     compare(query) AS serial, compare(query, '{"scan_workers": 3}') AS parallel;

SELECT options, (compare('TABLE plain', options)).same
FROM unnest(ARRAY['{"threads": 1}', '{"threads": 5}', '{"shards": 2}', '{"shards": 7, "threads": 3}',
                  '{"device": "cpu", "reduce": "host", "scan_workers": 1}']::jsonb[]) AS options;

-- Workers that cannot be had are done without.
SET max_parallel_workers = 1;
SELECT * FROM compare('TABLE plain', '{"scan_workers": 3}');
RESET max_parallel_workers;
SET parallel_leader_participation = off;
SELECT * FROM compare('TABLE plain', '{"scan_workers": 2}');
RESET parallel_leader_participation;

-- A nested call goes parallel too, and leaves the planner's settings as they were.
CREATE TABLE nested AS SELECT * FROM compare('TABLE plain', '{"scan_workers": 2}');
SELECT *, current_setting('parallel_setup_cost') AS setup_cost FROM nested;

-- The session's settings never matter.
SET timezone = 'Pacific/Chatham';
SET datestyle = 'German';
SET intervalstyle = 'iso_8601';
SET extra_float_digits = -10;
SELECT * FROM compare('TABLE plain', '{"scan_workers": 2}');
RESET timezone;
RESET datestyle;
RESET intervalstyle;
RESET extra_float_digits;

-- Tuples from before ADD COLUMN lack it, a generated column is stored, and a column may have two uses.
CREATE TABLE grown AS SELECT r1, y FROM plain WHERE flag;
ALTER TABLE grown ADD added real DEFAULT 5;
INSERT INTO grown SELECT r1, y, r3 FROM plain WHERE NOT flag;
CREATE TABLE generated (r1 real, y real, twice real GENERATED ALWAYS AS (2 * r1) STORED);
INSERT INTO generated SELECT r1, y FROM plain;
SELECT query, trained(query, options) = trained(query || ' LIMIT 1e6', options) AS same
FROM (VALUES ('TABLE grown', '{}'::jsonb), ('TABLE generated', '{}'),
             ('TABLE grown', '{"weight": "added", "features": ["added", "r1"]}'),
             ('TABLE plain', '{"features": ["r4", "r1", "d2", "r3"], "weight": "d1"}'))
     AS v (query, options);

-- Rows wait, on disk if need be, until an array shows its length.
CREATE TABLE arrays AS
SELECT CASE WHEN i > 3000 THEN ARRAY[i % 5, i % 7] END AS pair, md5((i % 9)::text) AS word, i % 35 AS y
FROM generate_series(1, 4000) AS i;
SET work_mem = '64kB';
SELECT trained('TABLE arrays') = trained('SELECT * FROM arrays ORDER BY pair', '{"scan_workers": 2}')
       AS same;
RESET work_mem;

-- A table whose first rows show the length is scanned like any other; a volatile source is not.
CREATE TABLE early AS SELECT * FROM arrays ORDER BY pair;
SELECT trained('TABLE early', '{"scan_workers": 2}') = model AS same,
       bonsai_last_run() ->> 'scan_workers' AS workers
FROM trained('TABLE arrays') AS model;
CREATE SEQUENCE reads;
SELECT trained('SELECT * FROM early WHERE nextval(''reads'') > 0') = trained('TABLE early') AS same,
       currval('reads');

-- More rows than the ring holds, and more texts than one batch.
CREATE TABLE many AS
SELECT array_to_string(array_fill(i % 9000, ARRAY[12]), '-') AS word, i % 9000 % 2 AS y,
       timestamp '2024-01-01' + i * interval '1 min' AS at
FROM generate_series(1, 60000) AS i;
CREATE VIEW wide AS SELECT word, array_fill(y, ARRAY[50]) AS copies, y FROM many;
SELECT trained('TABLE many') = trained('TABLE many', '{"scan_workers": 3}') AS same;
SELECT bonsai_describe(trained('TABLE wide', '{"validation": null, "n_estimators": 1}')) -> 'rows'
       AS rows;

-- An error in a worker is the caller's error.
\set VERBOSITY terse
SET parallel_leader_participation = off;
SELECT trained('SELECT 1 / (small - 3) AS x, y FROM plain', '{"scan_workers": 2}');

-- A wrapper that wrongly claims to be parallel safe gets an error.
CREATE FUNCTION mislabelled() RETURNS bytea LANGUAGE plpgsql PARALLEL SAFE
AS $$ BEGIN RETURN trained('TABLE plain'); END $$;
SELECT trained('SELECT length(mislabelled()) AS x, y FROM plain WHERE r1 + r3 + d1 = 3',
               '{"scan_workers": 2}');
RESET parallel_leader_participation;

DROP TABLE temporary;
DROP SCHEMA train_scan CASCADE;
