-- The functions that queries over shards are rewritten to call. test/t/05* have the servers.
SET client_min_messages = warning;

-- Little-endian values, and then a bit for each NULL.
SELECT bonsai_pack('smallint', 1::smallint, NULL, -2::smallint), bonsai_pack('real', 1::real);
SELECT i, bonsai_unpack(bonsai_pack('int', -1, NULL, 2147483647), 3, i, 0)
FROM generate_series(0, 2) AS i;

-- Another type is converted by its text, not cast.
SELECT bonsai_unpack(bonsai_pack('float8', 0.1::real), 1, 0, 0::float8);
SELECT bonsai_pack('int', 1.5);
SELECT bonsai_pack('text', 'a');
SELECT bonsai_unpack('\x0100000000', 1, 0, ''::text);
SELECT bonsai_unpack('\x0100000000', 1, 1, 0);
SELECT bonsai_unpack('\x0100000000', 2, 1, 0);

CREATE TABLE answered AS
SELECT i % 7 AS x, i % 3 AS z, i / 10 AS query, nullif((i % 7 + i % 5) / 4, i % 50) AS y,
       i % 7 + i % 5 > 4 AS high, 1 + i % 2 AS w
FROM generate_series(1, 600) AS i;

CREATE TABLE answering AS
SELECT options, bonsai_train('answered', label,
                             options || '{"features": ["x", "z"], "n_estimators": 5}') AS model
FROM (VALUES ('y', '{"weight": "w"}'::jsonb), ('y', '{"objective": "quantile", "quantile_alpha": 0.8}'),
             ('y', '{"objective": "multiclass"}'), ('y', '{"group": "query"}'),
             ('high', '{"class_weight": "balanced"}')) AS given (label, options);

SELECT options, bonsai_evaluate_answers(bonsai_answer(model, a)) = bonsai_evaluate(model, a) AS same
FROM answering, answered AS a GROUP BY options ORDER BY options::text;
SELECT bonsai_evaluate_answers(NULL) FROM answered;

-- As Citus does it: a state from each part, and then their combination.
CREATE AGGREGATE part_state(bytea) (SFUNC = bonsai_answers_step, STYPE = bytea);
CREATE AGGREGATE combined(bytea) (
    SFUNC = bonsai_answers_combine, STYPE = bytea, FINALFUNC = bonsai_answers_final);
CREATE TABLE states AS
SELECT options, part_state(bonsai_answer(model, a)) AS state
FROM answering, answered AS a GROUP BY options, z;

SELECT options, count(*) AS metrics,
       bool_and(parts -> key = value OR abs((parts -> key)::float8 - value::float8) < 1e-12) AS same
FROM (SELECT options, combined(state) AS parts FROM states GROUP BY options) AS p
JOIN (SELECT options, bonsai_evaluate(model, a) AS whole
      FROM answering, answered AS a GROUP BY options) AS w USING (options),
     jsonb_each(whole)
GROUP BY options ORDER BY options::text;

-- Bytes that are not what these functions wrote are an error or an answer, and never a crash.
CREATE FUNCTION refusals(aggregate text, bytes bytea) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    refused int := 0;
BEGIN
    FOR i IN 0 .. least(length(bytes), 200) - 1 LOOP
        BEGIN
            EXECUTE format('SELECT %I($1)', aggregate) USING set_byte(bytes, i, 255);
        EXCEPTION WHEN OTHERS THEN
            refused := refused + 1;
        END;
    END LOOP;
    RETURN refused;
END $$;
SELECT bool_and(refusals('combined', state) > 0) FROM states;
SELECT bool_and(refusals('bonsai_evaluate_answers', bonsai_answer(model, a)) > 0)
FROM answering, (SELECT * FROM answered WHERE y > 0 LIMIT 1) AS a;
SELECT bonsai_answers_step(state, state) FROM states;
SELECT bonsai_answers_step(NULL, state) FROM states;

DROP FUNCTION refusals;
DROP AGGREGATE part_state(bytea), combined(bytea);
DROP TABLE answered, answering, states;
