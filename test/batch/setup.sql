-- What the tests of scoring in batches share. The caller has made a schema for it.
SET client_min_messages = error;
SET max_parallel_workers_per_gather = 0;
SET jit = off;

CREATE TYPE tier AS ENUM ('basic', 'plus', 'gold');

-- `amount` is a number as text, except in row 700. `divisor` is 0 in row 900.
CREATE TABLE t AS
SELECT i AS id, i % 7 AS store, (i % 10)::real AS a, nullif(i * 7 % 13, 5)::float8 AS b,
       (i * 11 % 97 / 4.0)::numeric(6, 2) AS price, nullif('city' || i * 3 % 8, 'city2') AS city,
       (enum_range(NULL::tier))[i / 3 % 3 + 1] AS tier,
       timestamptz '2024-01-01 UTC' + i * interval '7 hours' AS at,
       CASE i WHEN 700 THEN 'lots' ELSE (i % 10)::text END AS amount, i - 900 AS divisor,
       i % 10 + i * 7 % 13 + i * 3 % 8 + i / 3 % 3 + i / 300 AS y,
       i % 10 + i * 7 % 13 + i * 3 % 8 > 14 AS high
FROM generate_series(1, 1200) AS i;
CREATE UNIQUE INDEX ON t (id);
CREATE INDEX ON t (store);
CREATE TABLE stores AS SELECT i AS store, 'city' || i AS city FROM generate_series(0, 5) AS i;
CREATE TABLE models (name text PRIMARY KEY, m bytea);
INSERT INTO models
VALUES ('value', bonsai_train('t', 'y', '{"features": ["a", "b", "price", "city", "tier", "at"],
                                          "n_estimators": 30, "max_depth": 4}')),
       ('pair', bonsai_train('t', 'high', '{"features": ["a", "b"], "n_estimators": 30,
                                            "max_depth": 4}'));
ANALYZE t, stores, models;

CREATE VIEW value AS SELECT m FROM models WHERE name = 'value';
CREATE VIEW pair AS SELECT m FROM models WHERE name = 'pair';

-- Queries show their side effects by drawing from this.
CREATE SEQUENCE effects;

-- Runs a statement and undoes it. `rows` is a digest of its rows in their order. Given options
-- for EXPLAIN, it is the plan instead.
CREATE FUNCTION outcome(query text, batches boolean, explain text DEFAULT NULL,
                        OUT rows text, OUT error text, OUT effects bigint)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setval('effects', 1);
    BEGIN
        PERFORM set_config('bonsai.batch_scoring', batches::text, true);
        query := format(CASE WHEN query ~ '^(INSERT|UPDATE|DELETE)'
                             THEN 'WITH q AS (%s) SELECT md5(array_agg(q)::text) FROM q'
                             ELSE 'SELECT md5(array_agg(q)::text)
                                   FROM (SELECT * FROM (%s) AS s OFFSET 0) AS q' END,
                        query);
        EXECUTE coalesce('EXPLAIN (VERBOSE, FORMAT JSON, ' || explain || ') ', '') || query INTO rows;
        RAISE SQLSTATE 'BN000';
    EXCEPTION
        WHEN SQLSTATE 'BN000' THEN NULL;
        WHEN OTHERS THEN error := SQLSTATE || ': ' || SQLERRM;
    END;
    effects := currval('effects') - 1;
END
$$;

-- `path` is "batched" if blocks answered calls, "node" if the plan only has the node, and otherwise
-- "scalar". The error and the effects are those without batching.
CREATE FUNCTION compare(query text, OUT same boolean, OUT path text, OUT error text,
                        OUT effects bigint)
LANGUAGE plpgsql AS $$
DECLARE
    scalar record := outcome(query, false);
    plan text := (outcome(query, true, 'ANALYZE ' || (scalar.error IS NULL))).rows;
    batched record := outcome(query, true);
BEGIN
    same := scalar IS NOT DISTINCT FROM batched;
    path := CASE WHEN plan ~ '"Batched Calls": [1-9]' THEN 'batched'
                 WHEN plan ~ 'BonsaiBatch' THEN 'node' ELSE 'scalar' END;
    error := scalar.error;
    effects := scalar.effects;
END
$$;

-- A model is laid out for blocks only once it has scored enough rows.
SELECT count(bonsai_predict(m, t)) FROM t, models, generate_series(1, 3) \g /dev/null
