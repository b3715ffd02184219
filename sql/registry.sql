-- Versions, deploying and dropping, and what bonsai_model sees of them.
SET client_min_messages = error;
\set SHOW_CONTEXT never
CREATE SCHEMA registry;
SET search_path = registry, public;

-- which() tells model k from the others. The even ones are large enough to be stored out of line.
CREATE TABLE m AS
SELECT k, bonsai_train_query(format('SELECT i AS x, %s AS y FROM generate_series(1, 99) AS i', k + 1),
                             'y', jsonb_build_object('n_estimators', 1 + (k + 1) % 2 * 300)) AS model
FROM generate_series(1, 4) AS k;
CREATE FUNCTION which(model bytea) RETURNS float8 LANGUAGE sql STABLE PARALLEL SAFE
    AS $$SELECT bonsai_predict(model, '{"x": 1}'::jsonb) - 1$$;
SELECT k, which(model), length(model) > 2048 AS large FROM m;

SELECT bonsai_save('r', model) FROM m WHERE k <= 3;
SELECT version, live, objective, label, trees, rows, owner = current_user AS mine,
       bytes = length(model) AND bonsai_model(name, version) = model AS intact
FROM bonsai_models JOIN m ON k = version WHERE name = 'r' ORDER BY version;
SELECT which(bonsai_model('r')), which(bonsai_model('r', 1)), bonsai_model(NULL) IS NULL AS none;

-- A prepared statement follows a deploy, and its rollback.
SET plan_cache_mode = force_generic_plan;
PREPARE live AS SELECT which(bonsai_model('r'));
EXECUTE live;
BEGIN;
SELECT bonsai_deploy('r', 2) AS was;
EXECUTE live;
SAVEPOINT s;
SELECT bonsai_save('r', model) FROM m WHERE k = 4;
EXECUTE live;
ROLLBACK TO s;
EXECUTE live;
ROLLBACK;
EXECUTE live;

-- So does one expression of plpgsql, whose state lasts for the whole transaction.
CREATE FUNCTION live() RETURNS bytea LANGUAGE plpgsql AS $$BEGIN RETURN bonsai_model('r'); END$$;
CREATE FUNCTION trail() RETURNS SETOF float8 LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT which(live());
    PERFORM bonsai_deploy('r', 1);
    RETURN NEXT which(live());
    BEGIN
        PERFORM bonsai_deploy('r', 2);
        RETURN NEXT which(live());
        RAISE EXCEPTION 'undo';
    EXCEPTION WHEN raise_exception THEN
    END;
    RETURN NEXT which(live());
END$$;
SELECT array_agg(t) FROM trail() AS t;

-- Each row may name its own model.
SELECT count(bonsai_save('r' || k, model)) FROM m;
SELECT bool_and(which(bonsai_model('r' || i % 4 + 1)) = i % 4 + 1) AS by_name,
       bool_and(which(bonsai_model('r', i % 3 + 1)) = i % 3 + 1) AS by_version
FROM generate_series(1, 100) AS i;

-- A scan does not read the stored model for each row, and goes parallel.
CREATE TABLE t AS SELECT i AS x FROM generate_series(1, 20000) AS i;
ANALYZE t;
SET max_parallel_workers_per_gather = 0;
CREATE TABLE before AS SELECT * FROM bonsai_model_cache();
SELECT sum(bonsai_predict(bonsai_model('r4'), t)) FROM t;
SELECT now.fetches + now.comparisons - before.fetches - before.comparisons <= 2 AS read_once
FROM bonsai_model_cache() AS now, before;
SET max_parallel_workers_per_gather = 2;
SET min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT sum(bonsai_predict(bonsai_model('r4'), t)) FROM t;
SET parallel_leader_participation = off;
SELECT sum(bonsai_predict(bonsai_model('r4'), t)) FROM t;

-- The number of a dropped version is not used again.
SELECT bonsai_drop('r', 1);
SELECT bonsai_drop('r', 3);
SELECT bonsai_save('r', bonsai_model('r', 2));
SELECT array_agg(version ORDER BY version) FROM bonsai_models WHERE name = 'r';

SELECT bonsai_model('r', 3);
SELECT bonsai_model('R');
SELECT bonsai_deploy('r', 3);
SELECT bonsai_deploy('r', NULL);
SELECT bonsai_deploy('none', 1);
SELECT bonsai_drop('none');
SELECT bonsai_save('bad', 'not a model');
SELECT bonsai_save('bad', NULL);
SELECT bonsai_save(NULL, bonsai_model('r'));
SELECT bonsai_save('', bonsai_model('r'));
SELECT bonsai_save(repeat('n', 201), bonsai_model('r'));
BEGIN READ ONLY;
SELECT bonsai_deploy('r', 1);
ROLLBACK;

-- A name is any text.
SELECT bonsai_save(n, model), bonsai_grant_model(n, 'public')
FROM m, unnest(ARRAY['Größe "x"; --''', repeat('é', 100), repeat('é', 99) || 'e']) AS n WHERE k = 1;

SELECT count(bonsai_drop(name)) FROM bonsai_models WHERE live;
SELECT count(*) AS left_behind FROM pg_views
WHERE schemaname = 'bonsai_registry' AND viewname <> 'owned_names';
DROP SCHEMA registry CASCADE;
