-- Generated queries and models do the same with batching as without. For a longer run, set
-- BONSAI_BATCH_QUERIES and BONSAI_BATCH_SEED (from -1 to 1).
CREATE SCHEMA batch_random;
SET search_path = batch_random, public;
\set ECHO none
\i test/batch/setup.sql
\set queries 200
\set seed 0.17
\getenv queries BONSAI_BATCH_QUERIES
\getenv seed BONSAI_BATCH_SEED
SELECT setseed(:seed) \g /dev/null
\i test/batch/generate.sql
\set ECHO all

CREATE TABLE results AS
SELECT settings, query, compared.*
FROM (SELECT expand('<settings>') AS settings, expand('<statement>') AS query
      FROM generate_series(1, :queries) OFFSET 0) AS generated,
     compare_under(settings, query) AS compared;

SELECT settings, query FROM results WHERE NOT same;

-- The queries are valid, and reach what they are meant to.
SELECT DISTINCT error FROM results WHERE error !~ '^(22|42703: column .* is missing|42809: .*class)';
SELECT avg((path = 'batched')::int) > 0.3 AS many_batched,
       bool_or(path = 'node' AND error IS NOT NULL) AS errors,
       bool_or(path = 'batched' AND effects > 0) AS effects,
       bool_or(path = 'batched' AND query ~ 'bonsai_evaluate') AS evaluation
FROM results;

SELECT bonsai_drop('batch_random');
DROP SCHEMA batch_random CASCADE;
