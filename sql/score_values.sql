-- A value reaches the same leaf in scoring as in training, whatever its type and the settings.
SET client_min_messages = warning;
CREATE SCHEMA score_values;
SET search_path = score_values, public;

-- A model whose prediction is the mean label of the rows that share the value's leaf.
CREATE FUNCTION fit(query text, options jsonb DEFAULT '{}') RETURNS bytea LANGUAGE sql AS $$
    SELECT bonsai_train_query('SELECT q.* FROM (' || query || ') q, generate_series(1, 40)', 'y',
        '{"objective": "regression", "n_estimators": 12, "learning_rate": 1, "reg_lambda": 0,
          "min_samples_leaf": 1, "max_depth": 8}' || options)
$$;
CREATE FUNCTION guess(model bytea, x anyelement) RETURNS int LANGUAGE sql AS
    'SELECT round(bonsai_predict(model, ROW(x)))::int';

-- Neighbouring decimals, in each precision.
SELECT trained, x, guess(m, x) AS as_numeric, guess(m, x::float8) AS as_float8,
       round(bonsai_predict(m, jsonb_build_object('x', x))) AS as_json
FROM unnest(ARRAY['numeric', 'float8', 'real']) trained,
     fit(format('SELECT (i / 1000.0)::%s x, i - 670 y FROM generate_series(670, 672) i',
                trained)) m,
     unnest(ARRAY[0.670, 0.671, 0.672]) x;

SELECT guess(m, 0.10) AS low, guess(m, 0.30) AS high, guess(m, 0) AS integer_low,
       guess(m, 1::bigint) AS integer_high
FROM fit('SELECT x::numeric(4, 2), y FROM (VALUES (0.10, 1), (0.30, 2)) v (x, y)') m;
SELECT guess(m, 12345678.90) AS low, guess(m, 12345678.91) AS high, guess(m, 1e400) AS vast,
       guess(m, '-Infinity'::numeric) AS least
FROM fit('SELECT * FROM (VALUES (12345678.90, 1), (12345678.91, 2)) v (x, y)') m;

-- Reading numeric's digits gives exactly the float8 that a cast gives: the value is not above a
-- split at that float8, and its negation is not above one at the negation.
CREATE TABLE decimals AS
    SELECT (left(translate(md5(i::text) || md5((-i)::text), 'abcdef', '090905'), 1 + i % 47) ||
            'e' || (i * 7 % 41 - 30) * CASE WHEN i % 11 = 0 THEN 8 ELSE 1 END)::numeric x
    FROM generate_series(1, 4000) i
    UNION ALL VALUES (9007199254740993), (9007199254740993.0000000000000001), (1 / 3.0),
        (9007199254740993 + 1e-900), (1e23), (1e22), (123456.7890123456789);
CREATE FUNCTION stump(threshold float8) RETURNS bytea LANGUAGE sql AS $$
    SELECT bonsai_from_lightgbm(replace('tree;num_tree_per_iteration=1;max_feature_idx=0;'
        'feature_names=x;feature_infos=none;Tree=0;num_leaves=2;num_cat=0;split_feature=0;'
        'split_gain=1;decision_type=0;left_child=-1;right_child=-2;leaf_value=0 1;leaf_count=1 1;'
        'internal_count=2;threshold=' || threshold || ';end of trees;end of parameters', ';',
        E'\n'))
$$;
SELECT count(*), sum(guess(stump(x::float8), x)) AS above,
       sum(guess(stump(-x::float8), -x)) AS above_negation
FROM decimals WHERE x > 1e-30;

-- NULL and NaN, first met in scoring, go with the heavier side.
SELECT heavier, guess(m, NULL::float8) AS for_null, guess(m, 'NaN'::float8) AS for_nan
FROM generate_series(0, 1) heavier,
     fit(format('SELECT x, x AS y FROM unnest(ARRAY[0, 1, %s, %1$s]) x', heavier)) m;

-- Categories are known by their text. No text stands for NULL, and an unseen one is scored.
CREATE TABLE words (x text, y int);
INSERT INTO words VALUES ('', 1), ('NULL', 2), (NULL, 3), ('größe', 4), ('a', 5), ('a ', 6),
    (repeat('é', 3000) || 1, 7), (repeat('é', 3000) || 2, 8);
CREATE TABLE models AS SELECT fit('TABLE words') m;
SELECT bool_and(guess(m, x) = y) AS among_others, bool_and(guess(m, x::varchar) = y) AS as_varchar,
       bool_and(round(bonsai_predict(m, to_jsonb(words))) = y) AS as_json
FROM models, words;
SELECT guess(m, 'größe'::text) AS alone, guess(m, 'a'::name) AS as_name,
       guess(m, 'a'::char(4)) AS as_char,
       guess(m, 'new'::text) = guess(m, 'newer'::text) AS unseen_alike
FROM models;

BEGIN;
CREATE TYPE mood AS ENUM ('NULL', 'a', 'other');
SELECT guess(m, 'a'::mood) AS as_enum FROM models;
ALTER TYPE mood RENAME VALUE 'a' TO 'größe';
SELECT guess(m, 'größe'::mood) AS renamed FROM models;
ROLLBACK;

-- Equal numbers are one category, whatever their type.
SELECT x, guess(m, x) AS as_numeric, guess(m, x::float8) AS as_float8, guess(m, x::real) AS as_real,
       round(bonsai_predict(m, ARRAY[x::float8])) AS as_array,
       CASE WHEN x = round(x) AND x < 100 THEN guess(m, x::int) END AS as_int
FROM fit('SELECT * FROM unnest(ARRAY[5.00, 0.10, 0, 1e20, -1e-7]) WITH ORDINALITY v (x, y)',
         '{"categorical": ["x"]}') m,
     unnest(ARRAY[5, 0.1000, -0.0, 1e20, -1e-7]) x;

-- Each type gives its two values their own leaves, as a record and through to_jsonb.
CREATE EXTENSION citext;
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE FUNCTION separates(type text, low text, high text, OUT as_record int[], OUT as_json int[])
LANGUAGE plpgsql AS $$
DECLARE
    query text := format('SELECT x::%s, y FROM (VALUES (%L, 1), (%L, 2)) v (x, y)',
                         type, low, high);
BEGIN
    EXECUTE format('SELECT array_agg(round(bonsai_predict($1, r)) ORDER BY y),
                           array_agg(round(bonsai_predict($1, to_jsonb(r))) ORDER BY y)
                    FROM (%s) r', query) INTO as_record, as_json USING fit(query);
END $$;
SET IntervalStyle = postgres;
SELECT type, as_record, as_json FROM (VALUES
    ('boolean', 'false', 'true'), ('smallint', '-1', '0'), ('positive', '20240131', '20240132'),
    ('bigint', '9007199254740990', '9007199254740991'), ('float8', '1e308', 'Infinity'),
    ('money', '-1234.51', '-1234.50'), ('time', '08:00:00.000001', '08:00:00.000002'),
    ('interval', '1 year -2 mons 3 days -00:00:01', '10 mons 3 days'), ('char(5)', 'ab', 'abc'),
    ('citext', 'a', 'b'), ('inet', '10.0.0.1', '10.0.0.1/8'),
    ('uuid', md5('a'), md5('b')), ('date', '0044-03-15 BC', '0044-03-16 BC'),
    ('date', '2024-02-29', 'infinity'), ('timestamp', '1969-12-31 23:59:59.5', '1970-01-01'),
    ('timestamptz', '2024-01-01 00:00:00+05:30', '2024-01-01 00:00:01+05:30'),
    ('int[]', '{1,NULL,3}', '{1,NULL,4}'), ('numeric[]', '{NULL,0.5,1}', '{NULL,0.5,1.000001}'),
    ('positive[]', '{1}', '{2}')) v (type, low, high), separates(type, low, high);

SELECT round(bonsai_predict(m, ARRAY[7, 0, 1])) AS flattened,
       round(bonsai_predict(m, ROW(7, ARRAY[0, 1]::real[]))) AS nested
FROM fit('SELECT 7 a, ARRAY[0, y] x, y FROM generate_series(0, 1) y') m;
SELECT guess(fit('SELECT ARRAY[0, y] x, y FROM generate_series(0, 1) y'), ARRAY[1, 2, 3]);

-- Calendar parts are those of the model's time zone, across changes of clocks, under any settings.
CREATE TABLE moments AS
    SELECT x, x AT TIME ZONE 'America/St_Johns' AS wall
    FROM generate_series(timestamptz '2021-01-01 00:10Z', '2024-01-01Z', '1157 minutes') x;
CREATE TABLE calendars AS
    SELECT part, bonsai_train_query(
        format('SELECT x, date_part(%L, wall) y FROM moments', part), 'y',
        '{"objective": "regression", "timezone": "America/St_Johns", "n_estimators": 12,
          "learning_rate": 1, "reg_lambda": 0, "min_samples_leaf": 1, "max_depth": 8}') m
    FROM unnest(ARRAY['month', 'day', 'isodow', 'hour']) part;
SET TimeZone = 'Asia/Kathmandu';
SET DateStyle = 'German';
SET extra_float_digits = -3;
SELECT part, bool_and(guess(m, later) = wanted) AS instant,
       bool_and(guess(m, later AT TIME ZONE 'America/St_Johns') = wanted) AS wall_clock,
       bool_and(guess(m, extract(epoch FROM later)) = wanted) AS seconds,
       bool_and(round(bonsai_predict(m, jsonb_build_object('x', later))) = wanted) AS as_json
FROM calendars, moments, LATERAL (SELECT x + interval '1000007 hours' AS later) l,
     date_part(part, later AT TIME ZONE 'America/St_Johns') wanted
GROUP BY part ORDER BY part;
SELECT bonsai_predict(m, '{"x": "01/02/2024"}') FROM calendars;
SELECT bonsai_predict(m, '{"x": "2023-02-29"}') FROM calendars;

DROP SCHEMA score_values CASCADE;
