-- Training from tables and queries. Notices name the device, so they are tested elsewhere.
SET client_min_messages = error;
CREATE SCHEMA train_basics;
SET search_path = train_basics, public;
\set few '''{"n_estimators": 30, "learning_rate": 0.3, "min_samples_leaf": 1}'''

CREATE TABLE base AS
SELECT i AS id, (i % 10)::float8 AS a, (i * 7 % 13)::float8 AS b, i % 10 >= 5 AS y
FROM generate_series(1, 2000) AS i;
CREATE TABLE plain AS SELECT a, b, y FROM base;
CREATE TABLE m AS SELECT bonsai_train('plain', 'y', :few) AS model;

SELECT d -> 'objective' AS objective, d -> 'features' AS features, d -> 'rows' AS rows,
       d -> 'trees' AS trees
FROM m, bonsai_describe(model) AS d;
SELECT count(*) AS wrong FROM m, base AS r WHERE (bonsai_predict(model, r) > 0.5) <> y;

-- With no options at all, and some labels wrong.
CREATE VIEW noisy AS SELECT a, b, y <> (hashint4(id) % 50 = 0) AS y FROM base;
SELECT count(*) AS wrong
FROM bonsai_train('noisy', 'y') AS model, base AS r WHERE (bonsai_predict(model, r) > 0.5) <> y;

-- Every way to give the same rows and options gives the same model.
CREATE TABLE label_inside AS SELECT a, y, b FROM base;
CREATE VIEW as_view AS TABLE plain;
CREATE MATERIALIZED VIEW as_matview AS TABLE plain;
CREATE TEMPORARY TABLE as_temporary AS TABLE plain;
CREATE TABLE as_partitions (LIKE plain) PARTITION BY RANGE (b);
CREATE TABLE low PARTITION OF as_partitions FOR VALUES FROM (0) TO (4);
CREATE TABLE high PARTITION OF as_partitions DEFAULT;
INSERT INTO as_partitions TABLE plain;

-- Statistics that are wrong in either direction size nothing.
CREATE TABLE as_underestimated AS TABLE plain;
CREATE TABLE as_overestimated AS TABLE plain;
UPDATE pg_class SET reltuples = 1, relpages = 1000 WHERE oid = 'as_underestimated'::regclass;
UPDATE pg_class SET reltuples = 1e12, relpages = 1 WHERE oid = 'as_overestimated'::regclass;

SELECT source,
       bonsai_train(source::regclass, 'y', :few::jsonb || '{"device": "cpu"}') = model AS same
FROM m, unnest(ARRAY['as_underestimated', 'as_overestimated']) AS source;
SELECT source, bonsai_train(source::regclass, 'y', :few) = model AS same
FROM m, unnest(ARRAY['label_inside', 'as_view', 'as_matview', 'as_temporary', 'as_partitions'])
     AS source;
SELECT bonsai_train('plain', 'Y', :few::jsonb) = model AS any_case,
       bonsai_train('plain', 'y', ' <"n_estimators":30,"learning_rate":0.3,"min_samples_leaf":1> ')
           = model AS angle_brackets,
       bonsai_train_query('SELECT a, b, y FROM base ORDER BY b DESC;', 'y', :few::jsonb)
           = model AS query,
       bonsai_train_query('WITH w AS (TABLE plain) TABLE w', 'y', :few::text) = model AS query_text
FROM m;

-- A key or an identity column only numbers the rows, unless it is asked for.
CREATE TABLE keyed (id int PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY, LIKE plain);
INSERT INTO keyed (id, a, b, y) TABLE base;
SELECT bonsai_train('keyed', 'y', :few) = model AS from_table,
       bonsai_train_query('SELECT * FROM keyed WHERE a >= 0', 'y', :few) = model AS from_query
FROM m;
SELECT bonsai_describe(bonsai_train('keyed', 'y', '{"features": ["b", "id"], "n_estimators": 1}'))
       -> 'features' AS features;

-- The caller's own uncommitted changes count.
BEGIN;
DELETE FROM plain WHERE b > 6;
INSERT INTO plain VALUES (1, 1, true);
SELECT bonsai_describe(bonsai_train('plain', 'y', :few)) -> 'rows' AS rows,
       (SELECT count(*) FROM plain);
ROLLBACK;

-- A volatile source is read once.
CREATE SEQUENCE reads;
SELECT bonsai_train_query('SELECT nextval(''reads'') AS n, y FROM plain', 'y', :few) IS NOT NULL
       AS trained;
SELECT currval('reads');

-- A source may itself train.
SELECT bonsai_describe(bonsai_train_query($$
    SELECT bonsai_predict(model, r) AS stacked, y
    FROM plain AS r, bonsai_train('plain', 'y', '{"n_estimators": 2}') AS model
$$, 'y', :few)) -> 'features' AS features;

-- Names survive unchanged.
CREATE SCHEMA "Risk.EU";
CREATE TABLE "Risk.EU"."2024-Q1 ""raw""" AS
SELECT a AS "Größe, [km]", b AS "order", y AS "Is Fraud" FROM base;
SELECT d -> 'label' AS label, d -> 'features' AS features, d #> '{options,monotone}' AS monotone
FROM bonsai_describe(bonsai_train('"Risk.EU"."2024-Q1 ""raw"""', 'Is Fraud',
                                  '{"n_estimators": 1, "monotone": {"Größe, [km]": 1}}')) AS d;
DROP SCHEMA "Risk.EU" CASCADE;

-- The user's own labels come back.
CREATE TYPE outcome AS ENUM ('stayed', 'churned');
CREATE TABLE labels AS
SELECT a, (ARRAY[-1, 10, 40])[a::int % 3 + 1] AS number,
       CASE WHEN y THEN 'churned' ELSE 'stayed' END AS word,
       CASE WHEN y THEN 'churned' ELSE 'stayed' END::outcome AS member
FROM base;
SELECT label, bonsai_describe(model) -> 'classes' AS classes,
       (SELECT count(*) FROM labels AS r
        WHERE bonsai_predict_class(model, r) <> to_jsonb(r) ->> label) AS wrong
FROM (VALUES ('number', '{"objective": "multiclass"}'::jsonb), ('word', '{}'), ('member', '{}'),
             ('word', '{"positive_class": "churned"}')) AS v (label, options),
     bonsai_train('labels', label, :few::jsonb || '{"features": "a"}' || options) AS model;

-- Rows without a label are skipped, and never read as zero.
SELECT bonsai_describe(model) -> 'rows' AS rows, bonsai_last_run() -> 'skipped_rows' AS skipped,
       round(bonsai_predict(model, ARRAY[0]::float8[])) AS prediction
FROM bonsai_train_query('SELECT a, CASE WHEN id % 4 > 0 THEN 100 + a END AS y FROM base', 'y', :few)
     AS model;

-- Five rows train.
SELECT bonsai_describe(bonsai_train_query('SELECT a, y FROM base WHERE id BETWEEN 3 AND 7', 'y'))
       -> 'rows' AS rows;

-- What cannot be trained on.
SELECT bonsai_train_query('SELECT a, y FROM base WHERE false', 'y');
SELECT bonsai_train_query('SELECT a, y FROM base WHERE y', 'y');
SELECT bonsai_train_query($$SELECT a, CASE id WHEN 7 THEN 'NaN' ELSE b END AS price FROM base$$,
                          'price');
SELECT bonsai_train_query($$SELECT a, CASE id WHEN 7 THEN 'inf' ELSE b END AS price FROM base$$,
                          'price');
SELECT bonsai_train_query('SELECT a, id - 2 AS w, y FROM base', 'y', '{"weight": "w"}');
SELECT bonsai_train_query('SELECT a, nullif(id, 7) AS w, y FROM base', 'y', '{"weight": "w"}');
SELECT bonsai_train('plain', 'yy');
SELECT bonsai_train('plain', NULL);
SELECT bonsai_train('reads', 'y');
SELECT bonsai_train(1::regclass, 'y');
SELECT bonsai_train_query('SELECT y FROM base', 'y');
SELECT bonsai_train_query('SELECT a, b AS a, y FROM base', 'y');
SELECT bonsai_train_query('SELECT a, y AS "Ok", y AS "OK" FROM base', 'ok');
SELECT bonsai_train_query('SELECT a, y FROM base WHERE c > 1', 'y');
SELECT bonsai_train_query('TABLE plain; TABLE plain', 'y');
SELECT bonsai_train_query('DELETE FROM plain RETURNING *', 'y');
SELECT bonsai_train_query('WITH gone AS (DELETE FROM plain RETURNING *) TABLE gone', 'y');
SELECT bonsai_train_query('SELECT * INTO copied FROM plain', 'y');
SELECT bonsai_train_query('SELECT * FROM plain FOR UPDATE', 'y');
SELECT count(*), bonsai_last_run() IS NULL AS no_last_run FROM plain;

DROP TABLE as_temporary;
DROP SCHEMA train_basics CASCADE;
