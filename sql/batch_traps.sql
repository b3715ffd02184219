-- Each way in which reading rows ahead could change what a query does.
CREATE SCHEMA batch_traps;
SET search_path = batch_traps, public;
\set ECHO none
\i test/batch/setup.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

-- Each line of compare() is: whether all was the same, the path, any error, and the side effects.

-- The node takes over the clauses that could fail, and builds no row below it.
EXPLAIN (VERBOSE, COSTS OFF)
SELECT id, bonsai_predict(bonsai_model('any'), t) FROM t WHERE a > 0 AND 1 / divisor < 1;
SELECT * FROM compare('SELECT id, bonsai_predict(m, t) FROM t, value');
SET bonsai.batch_scoring = off;
EXPLAIN (COSTS OFF) SELECT bonsai_predict('', t) FROM t;
RESET bonsai.batch_scoring;

-- A lookup by key is left alone, even beside a table of models that was never analysed.
CREATE TABLE unanalysed WITH (autovacuum_enabled = off) AS TABLE models;
SELECT * FROM compare('SELECT bonsai_predict(m, t) FROM t, unanalysed WHERE id = 5');

-- A row that cannot be read, which CASE, LIMIT or a filter never asks for; and one that is asked for.
CREATE VIEW texts AS SELECT id, amount AS a, b FROM t;
SELECT * FROM compare('SELECT CASE WHEN id <> 700 THEN bonsai_predict(m, r) END FROM texts r, pair');
SELECT * FROM compare('SELECT bonsai_predict((TABLE pair), r) FROM texts r LIMIT 699');
SELECT * FROM compare('SELECT bonsai_predict(m, r) FROM texts r, pair WHERE id + 0 <> 700');
SELECT * FROM compare($$SELECT nextval('effects'), bonsai_predict(m, r) FROM texts r, pair$$);

-- The same for a row that cannot be computed, and for a filter that fails.
SELECT * FROM compare('SELECT CASE WHEN id <> 900 THEN bonsai_predict(m, ROW(a, 9 / divisor)) END
                       FROM t, pair');
SELECT * FROM compare('SELECT bonsai_predict((TABLE pair), ARRAY[a, 9 / divisor]) FROM t LIMIT 899');
SELECT * FROM compare($$SELECT nextval('effects'), bonsai_predict(m, ROW(a, 9 / divisor)) FROM t, pair$$);
SELECT * FROM compare('SELECT bonsai_predict((TABLE pair), t) FROM t WHERE 1 / divisor < 9 LIMIT 899');

-- Of two errors in one block, the first is reported.
SELECT * FROM compare('SELECT bonsai_predict((TABLE pair), r) FROM texts r WHERE 1 / (id - 702) < 9');
SELECT * FROM compare('SELECT bonsai_predict((TABLE pair), r) FROM texts r WHERE 1 / (id - 698) < 9');

-- A model that is damaged, unknown or of the wrong kind is an error only where it is reached.
SELECT * FROM compare($$SELECT CASE WHEN id < 0 THEN bonsai_predict(m || '\x00', t) END FROM t, pair$$);
SELECT * FROM compare($$SELECT CASE WHEN id < 0 THEN bonsai_predict(bonsai_model('none'), t) END FROM t$$);
SELECT * FROM compare($$SELECT nextval('effects'), CASE WHEN id > 500 THEN bonsai_predict_class(m, t)
                               ELSE bonsai_predict(m, t)::text END FROM t, value$$);

-- Side effects happen for the same rows, in the same order.
SELECT * FROM compare($$SELECT bonsai_predict((TABLE pair), t) FROM t
                        WHERE nextval('effects') > 0 LIMIT (SELECT 1)$$);
SELECT * FROM compare($$SELECT nextval('effects'), bonsai_predict((TABLE pair), t) FROM t
                        WHERE nextval('effects') > 0 LIMIT 300$$);
SELECT * FROM compare($$SELECT bonsai_predict(m, ROW(a, nextval('effects') % 13)) FROM t, pair$$);
CREATE FUNCTION noisy(x float8) RETURNS float8 LANGUAGE plpgsql IMMUTABLE
    AS $$BEGIN PERFORM nextval('effects'); RETURN x; END$$;
SELECT * FROM compare('SELECT bonsai_predict((TABLE pair), ROW(a, noisy(b))) FROM t LIMIT 300');
SELECT * FROM compare($$SELECT set_config('TimeZone', 'Etc/GMT+' || id % 12, true),
                               bonsai_predict((TABLE pair), ROW(a, extract(hour FROM at))) FROM t$$);
SELECT * FROM compare($$SELECT bonsai_predict((TABLE pair), ROW(a, extract(hour FROM at)))
                        FROM t, LATERAL set_config('TimeZone', 'Etc/GMT+' || id % 12, true)$$);
SELECT * FROM compare($$SELECT bonsai_predict((TABLE pair), ROW(a, extract(hour FROM at)))
                        FROM t, LATERAL (VALUES (set_config('TimeZone', 'Etc/GMT+' || id % 12, true)), ('')) v$$);

-- What is done with a written row may change a setting too. A foreign key cannot.
CREATE FUNCTION travel() RETURNS trigger LANGUAGE plpgsql
    AS $$BEGIN PERFORM set_config('TimeZone', 'Etc/GMT+' || NEW.id % 12, true); RETURN NEW; END$$;
CREATE TABLE written (id int REFERENCES t (id), p float8) PARTITION BY RANGE (id);
CREATE TABLE written1 PARTITION OF written DEFAULT;
\set insert 'INSERT INTO written SELECT id, bonsai_predict(m, ROW(a, extract(hour FROM at))) FROM t, pair'
SELECT * FROM compare(:'insert' || ' RETURNING p');
SELECT * FROM compare(:'insert' || $$ RETURNING p, set_config('TimeZone', 'Etc/GMT+' || id % 12, true)$$);
CREATE UNIQUE INDEX ON written (id);
INSERT INTO written SELECT id FROM t WHERE id % 2 = 0;
SELECT * FROM compare(:'insert' || $$ ON CONFLICT (id) DO UPDATE
    SET p = length(set_config('TimeZone', 'Etc/GMT+' || excluded.id % 12, true)) RETURNING p$$);
TRUNCATE written;
CREATE TRIGGER travel BEFORE INSERT ON written1 FOR EACH ROW EXECUTE FUNCTION travel();
SELECT * FROM compare(:'insert' || ' RETURNING p');
DROP TABLE written;

-- An ordered-set aggregate's direct argument is computed once for each group.
SELECT * FROM compare('SELECT percentile_cont(min_risk) WITHIN GROUP (ORDER BY bonsai_predict(m, t))
                       FROM t, pair, bonsai_predict(m, ROW(0, 0)) AS min_risk GROUP BY min_risk');
SELECT * FROM compare('SELECT rank(bonsai_predict((TABLE pair), ROW(store, 1)))
                              WITHIN GROUP (ORDER BY bonsai_predict(m, ROW(a, b)))
                       FROM t, pair GROUP BY store');

-- The latest row of each key. Comparing keys of another type could fail.
SELECT * FROM compare('SELECT bonsai_predict(m, r)
                       FROM (SELECT DISTINCT ON (price, a) * FROM t ORDER BY price, a, at DESC) r, pair');
SELECT * FROM compare('SELECT bonsai_predict(m, r)
                       FROM (SELECT DISTINCT ON (ARRAY[price, a]) * FROM t) r, pair');

-- Under LIMIT a sort keeps only the first rows, and leaves ties in another order.
SELECT * FROM compare('SELECT id, bonsai_predict((TABLE pair), t) FROM t ORDER BY a LIMIT 200 OFFSET 9');

-- Warnings are given for the same rows.
SET client_min_messages = warning;
CREATE TABLE documents AS
    SELECT id, jsonb_build_object(CASE id WHEN 700 THEN 'x' ELSE 'a' END, a) AS document FROM t;
ANALYZE documents;
SELECT * FROM compare('SELECT bonsai_predict((TABLE pair), document) FROM documents LIMIT 699');
SELECT count(bonsai_predict(m, document)) FROM documents, pair;
SET client_min_messages = error;

-- The NULL row of an outer join is not a row of NULLs, unless the query makes it one.
SELECT * FROM compare('SELECT bonsai_predict((TABLE pair), t)
                       FROM generate_series(0, 1300) AS i LEFT JOIN t ON id = i');
SELECT * FROM compare('SELECT bonsai_predict((TABLE pair), ROW(a, b))
                       FROM t FULL JOIN (VALUES (1), (9)) AS v (store) USING (store)');
SELECT * FROM compare('SELECT bonsai_predict((TABLE pair), r)
                       FROM (SELECT store, a, b FROM t) AS r FULL JOIN (VALUES (1), (9)) AS v (store)
                       USING (store)');

-- Models that take turns, follow each other, are NULL, or differ from row to row.
SET enable_material = off;
SELECT * FROM compare('SELECT bonsai_predict(m, t)
                       FROM t LEFT JOIN unanalysed ON length(name) + id > 0');
RESET enable_material;
SELECT * FROM compare($$SELECT bonsai_predict(CASE id / 100 % 3 WHEN 0 THEN (TABLE pair)
                                              WHEN 1 THEN (TABLE value) END, t) FROM t$$);
CREATE TABLE many AS
    SELECT i, bonsai_with_label(m, 'label' || i) AS m FROM pair, generate_series(0, 99) AS i;
ANALYZE many;
SELECT * FROM compare('SELECT bonsai_predict(m, t) FROM t JOIN many ON i = id % 100');

-- Cursors: backward, and WHERE CURRENT OF.
CREATE TABLE answers AS SELECT id, bonsai_predict(m, t) AS p FROM t, pair;
CREATE INDEX ON answers (id);
BEGIN;
DECLARE back SCROLL CURSOR FOR
    SELECT id, bonsai_predict((TABLE pair), t) = (SELECT p FROM answers AS a WHERE a.id = t.id) FROM t;
MOVE 400 IN back;
FETCH PRIOR FROM back;
FETCH BACKWARD 2 FROM back;
DECLARE forth NO SCROLL CURSOR FOR SELECT id, bonsai_predict((TABLE pair), t) > 0 FROM t;
MOVE 399 IN forth;
FETCH forth;
SELECT count(*) > 0 AS reads_ahead FROM pg_backend_memory_contexts WHERE name = 'bonsai batch';
UPDATE t SET y = 0 WHERE CURRENT OF forth RETURNING id;
FETCH forth;
DELETE FROM t WHERE CURRENT OF forth RETURNING id;
ROLLBACK;

-- Statements that change or lock rows.
SELECT * FROM compare('UPDATE t SET y = bonsai_predict(m, t) FROM value RETURNING id, y');
SELECT * FROM compare('DELETE FROM t WHERE bonsai_predict((TABLE pair), t) > 0.5 RETURNING id');
SELECT * FROM compare('INSERT INTO answers SELECT id, bonsai_predict(m, t) FROM t, pair RETURNING *');
SELECT * FROM compare('SELECT bonsai_predict(m, t) FROM t, pair FOR UPDATE');
SELECT * FROM compare('SELECT cmin, bonsai_predict(m, t) FROM t, (TABLE pair LIMIT 1) AS pair');

-- Tables whose tuples are not simply their rows. A value that no tree tests is not fetched.
CREATE TABLE altered AS SELECT id, city AS gone, a, repeat(md5(id::text), 9) AS note FROM t;
ALTER TABLE altered DROP gone, ADD b float8 DEFAULT 12, ALTER note SET STORAGE EXTERNAL;
INSERT INTO altered SELECT id, a, repeat(md5(id::text), 70 * (id % 2)), b FROM t WHERE id < 400;
ANALYZE altered;
SELECT * FROM compare('SELECT bonsai_predict(m, r), r, pg_column_size(r) FROM altered r, pair');
SELECT * FROM compare('SELECT bonsai_predict(m, to_jsonb(r)) FROM altered r, pair');
SELECT reltoastrelid AS toast FROM pg_class WHERE oid = 'altered'::regclass \gset
BEGIN;
SELECT pg_stat_get_xact_tuples_fetched(:toast) AS before \gset
SELECT count(bonsai_predict(m, r)) FROM altered r, pair;
SELECT pg_stat_get_xact_tuples_fetched(:toast) - :before AS fetched;
COMMIT;

-- Partitions with their columns in other places.
CREATE TABLE parts (id int, a real, b float8) PARTITION BY RANGE (id);
CREATE TABLE part1 PARTITION OF parts FOR VALUES FROM (0) TO (600);
CREATE TABLE part2 (b float8, gone int, id int, a real);
ALTER TABLE part2 DROP gone;
ALTER TABLE parts ATTACH PARTITION part2 FOR VALUES FROM (600) TO (1195);
CREATE TABLE part3 PARTITION OF parts DEFAULT;
INSERT INTO parts SELECT id, a, b FROM t;
ANALYZE parts;
SELECT * FROM compare('SELECT r, r.tableoid, r.ctid, bonsai_predict(m, r) FROM parts r, pair');
SELECT * FROM compare('SELECT bonsai_predict(m, ARRAY[a, b]) FROM parts, pair');
SELECT bool_and(bonsai_predict(m, r) = p) FROM parts r JOIN answers USING (id), pair;

-- A prepared statement keeps its plan, and follows the setting.
SET plan_cache_mode = force_generic_plan;
PREPARE total(bytea, float8) AS SELECT sum(bonsai_predict($1, ROW(a, b + $2))) FROM t;
SELECT m FROM pair \gset
EXPLAIN (COSTS OFF) EXECUTE total(:'m', 1);
EXECUTE total(:'m', 1) \gset batched_
SET bonsai.batch_scoring = off;
EXPLAIN (COSTS OFF) EXECUTE total(:'m', 1);
EXECUTE total(:'m', 1) \gset scalar_
SELECT :batched_sum = :scalar_sum AS same;
RESET bonsai.batch_scoring;
RESET plan_cache_mode;

-- Privileges.
CREATE ROLE regress_batch_reader;
GRANT USAGE ON SCHEMA batch_traps TO regress_batch_reader;
GRANT SELECT ON pair TO regress_batch_reader;
GRANT ALL ON effects TO regress_batch_reader;
GRANT SELECT (a, b) ON t TO regress_batch_reader;
SET ROLE regress_batch_reader;
SELECT * FROM compare('SELECT bonsai_predict(m, t) FROM t, pair');
SELECT * FROM compare('SELECT bonsai_predict(m, ROW(a, b)) FROM t, pair');
RESET ROLE;
BEGIN;
REVOKE EXECUTE ON FUNCTION bonsai_predict(bytea, record) FROM PUBLIC;
SET ROLE regress_batch_reader;
SELECT * FROM compare('SELECT bonsai_predict(m, ROW(a, b)) FROM t, pair');
ROLLBACK;

-- Rows that a policy or a security barrier hides raise no error, and nothing is computed of them.
GRANT SELECT ON t TO regress_batch_reader;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_rows ON t USING (id + 0 NOT IN (700, 900));
CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM texts WHERE id <> 700;
GRANT SELECT ON barrier TO regress_batch_reader;
SET ROLE regress_batch_reader;
SELECT * FROM compare('SELECT bonsai_predict(m, ROW(amount, b)) FROM t, pair');
SELECT * FROM compare('SELECT bonsai_predict(m, ROW(a, 9 / divisor)) FROM t, pair');
SELECT * FROM compare('SELECT bonsai_predict(m, r) FROM barrier r, pair');
RESET ROLE;

-- A serializable transaction reads no row that it might not need.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT * FROM compare('SELECT bonsai_predict((TABLE pair), t) FROM t ORDER BY id LIMIT 300');
SELECT * FROM compare('SELECT bonsai_predict((TABLE pair), t) FROM t');
COMMIT;

DROP SCHEMA batch_traps CASCADE;
DROP ROLE regress_batch_reader;
