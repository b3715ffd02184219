-- A cached model never stands in for another, and a stored one is not fetched for each row.
SET client_min_messages = warning;
SET max_parallel_workers_per_gather = 0;
CREATE SCHEMA score_cache;
SET search_path = score_cache, public;

-- Predicts `answer` for a positive x. Its other trees serve only to make it large.
CREATE FUNCTION model_of(answer int, padding int DEFAULT 0) RETURNS bytea LANGUAGE sql AS $$
    SELECT bonsai_from_lightgbm(replace(
        'tree;num_tree_per_iteration=1;max_feature_idx=0;feature_names=x;feature_infos=none;' ||
        string_agg(format('Tree=%s;num_leaves=2;num_cat=0;split_feature=0;split_gain=%s;'
                          'threshold=%s;decision_type=0;left_child=-1;right_child=-2;'
                          'leaf_value=%s %s;leaf_count=%s %s;internal_count=%s;',
                          i, cos(i), -abs(sin(i)), tan(i), CASE i WHEN 0 THEN answer ELSE 0 END,
                          sqrt(i), cbrt(i), sqrt(i) + cbrt(i)), '' ORDER BY i) ||
        'end of trees;end of parameters', ';', E'\n'))
    FROM generate_series(0, padding) i
$$;
CREATE TABLE points AS SELECT i::float8 x FROM generate_series(1, 200) i;

-- Inline, compressed inline, and out of line: each row has its own model, in any order.
CREATE TABLE models (answer int PRIMARY KEY, m bytea);
INSERT INTO models SELECT i, model_of(i, (ARRAY[0, 60, 400])[i % 3 + 1])
FROM generate_series(1, 9) i;
ALTER TABLE models ALTER m SET STORAGE MAIN;
INSERT INTO models SELECT i, model_of(i, 60) FROM generate_series(10, 12) i;
SELECT count(*), bool_and(bonsai_predict(m, points) = answer) AS each_its_own
FROM points, LATERAL (SELECT * FROM models WHERE answer = x::int * 5 % 12 + 1 OFFSET 0) own;

-- A variable keeps its address and its length while the model in it changes.
DO $$
DECLARE
    m bytea;
BEGIN
    FOR i IN 1..20 LOOP
        m := NULL;
        m := model_of(i, 400);
        ASSERT bonsai_predict(m, ROW(1)) = i;
    END LOOP;
END $$;

-- A prepared statement, while the model is replaced and the change is rolled back.
ALTER TABLE models ALTER m SET STORAGE EXTENDED;
PREPARE score AS SELECT bonsai_predict(m, ROW(1)) FROM models WHERE answer = 2;
EXECUTE score;
BEGIN;
UPDATE models SET m = model_of(99, 400) WHERE answer = 2;
EXECUTE score;
ROLLBACK;
EXECUTE score;

-- With the intact model cached, no damaged copy passes for it.
\set VERBOSITY terse
SELECT bonsai_predict(substr(m, 1, length(m) / 2), ROW(1)) FROM models WHERE answer = 2;
SELECT bonsai_predict('', ROW(1));
SELECT bonsai_predict(m || '\x00', ROW(1)) FROM models WHERE answer = 2;
SELECT bonsai_predict(set_byte(m, 6, 3), ROW(1)) FROM models WHERE answer = 2;
SELECT bonsai_predict(set_bit(m, 99999, get_bit(m, 99999) # flip), ROW(1))
FROM models, generate_series(0, 1) flip WHERE answer = 2;
BEGIN;
UPDATE models SET m = set_bit(m, 99999, 1 - get_bit(m, 99999)) WHERE answer = 2;
EXECUTE score;
ROLLBACK;
\set VERBOSITY default
EXECUTE score;

-- A model of 4 MB, through a join, two kinds of subquery and plpgsql.
CREATE TABLE large (m bytea);
CREATE FUNCTION by_variable(in_memory boolean) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    model bytea := (SELECT CASE WHEN in_memory THEN m || '' ELSE m END FROM large);
    point record;
    total float8 := 0;
BEGIN
    FOR point IN SELECT * FROM points LIMIT 50 LOOP
        total := total + bonsai_predict(model, point);
    END LOOP;
    RETURN total;
END $$;

-- `whole_reads` is PostgreSQL's own count of chunks read, in units of the stored value.
CREATE FUNCTION work_of(query text, OUT total float8, OUT fetches bigint, OUT comparisons bigint,
                        OUT parses bigint, OUT whole_reads numeric) LANGUAGE plpgsql AS $$
DECLARE
    chunks oid := (SELECT indexrelid FROM pg_index JOIN pg_class ON indrelid = reltoastrelid
                   WHERE oid = 'large'::regclass);
    chunks_before bigint := pg_stat_get_xact_tuples_returned(chunks);
    before record := bonsai_model_cache();
BEGIN
    EXECUTE query INTO total;
    SELECT now.fetches - before.fetches, now.comparisons - before.comparisons,
           now.parses - before.parses
    INTO fetches, comparisons, parses FROM bonsai_model_cache() now;
    whole_reads := round((pg_stat_get_xact_tuples_returned(chunks) - chunks_before) * 2000.0 /
                         (SELECT min(pg_column_size(m)) FROM large));
END $$;

INSERT INTO large VALUES (model_of(1, 85000));
SELECT length(m) > 4 * 2 ^ 20 AS is_4_mb FROM large;
SELECT * FROM work_of('SELECT sum(bonsai_predict(m, p)) FROM (TABLE points LIMIT 50) p, large');
SELECT * FROM work_of('SELECT sum(bonsai_predict((SELECT m FROM large), p))
                       FROM (TABLE points LIMIT 50) p');
SELECT * FROM work_of('SELECT sum(bonsai_predict((SELECT m FROM large WHERE x > 0), p))
                       FROM (TABLE points LIMIT 50) p');
SELECT * FROM work_of('SELECT by_variable(false)');
-- A copy in memory is parsed once more, and from then on there are bytes to compare with.
SELECT * FROM work_of('SELECT by_variable(true)');
SELECT * FROM work_of('SELECT by_variable(true)');

-- Forty stored models of one size. Each row has the next one in turn.
CREATE TABLE stores AS SELECT i AS answer, model_of(i, 800) AS m FROM generate_series(100, 139) i;
CREATE FUNCTION take_turns(rounds int, OUT all_right boolean, OUT parses bigint, OUT grown bigint)
LANGUAGE plpgsql AS $$
DECLARE
    before record := bonsai_model_cache();
BEGIN
    SELECT bool_and(bonsai_predict((SELECT m FROM stores WHERE answer = 100 + i % 40), ROW(1))
                    = 100 + i % 40)
    INTO all_right FROM generate_series(1, 40 * rounds) i;
    SELECT now.parses - before.parses, now.memory - before.memory INTO parses, grown
    FROM bonsai_model_cache() now;
END $$;
\connect
SET search_path = score_cache, public;
SET max_parallel_workers_per_gather = 0;
SELECT all_right, parses, grown < 2 * (SELECT sum(length(m)) FROM stores) AS is_compact
FROM take_turns(2);
SELECT memory / 1024 AS all_kb FROM bonsai_model_cache() \gset

-- What explaining needs is dropped before any model is, and is fetched again when it is wanted.
SELECT set_config('bonsai.model_cache_size', (:all_kb * 3 / 2)::text, false) \gset
SELECT bool_and(abs(total - answer) < 1e-9) AS all_explained
FROM generate_series(1, 2) AS pass, LATERAL (
    SELECT answer, (SELECT sum(contribution) FROM bonsai_explain(m, ROW(pass))) AS total
    FROM stores) explained;
SELECT models, parses, memory <= :all_kb * 1536 AS is_within_limit FROM bonsai_model_cache();

-- With room for three quarters of them, about as many rows find theirs. There is one warning.
\connect
SET search_path = score_cache, public;
SET max_parallel_workers_per_gather = 0;
SELECT set_config('bonsai.model_cache_size', (:all_kb * 3 / 4)::text, false) \gset
\set VERBOSITY terse
SELECT all_right FROM take_turns(2);
SELECT all_right, parses BETWEEN 100 AND 130 AS a_quarter_miss FROM take_turns(10);
\set VERBOSITY default

-- Models that are no longer used make way for others.
CREATE TABLE later AS SELECT model_of(i, 800) AS m FROM generate_series(200, 219) i;
SELECT sum(bonsai_predict(m, ROW(1))) FROM later;
SELECT parses AS parses_before FROM bonsai_model_cache() \gset
SELECT sum(bonsai_predict(m, ROW(1))) FROM later;
SELECT parses - :parses_before AS parses FROM bonsai_model_cache();
SET client_min_messages = warning;

-- The cache is bounded, but never drops a model that is in use.
SET bonsai.model_cache_size = 0;
SELECT bool_and(bonsai_predict(a.m, ROW(1)) + bonsai_predict(b.m, ROW(1)) +
                bonsai_predict(model_of(a.answer + 100), ROW(1))
                    = 2 * a.answer + b.answer + 100) AS all_right
FROM models a, models b;
SELECT bonsai_predict(model_of(1000), ROW(1));
SELECT models, memory < 1e6 AS is_small FROM bonsai_model_cache();

DROP SCHEMA score_cache CASCADE;
