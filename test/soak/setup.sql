-- What the soak's clients work on. Variant v learns a step function that is 100 v above zero.
CREATE TABLE samples AS
SELECT i AS id, i % 4 AS a, 'k' || i % 3 AS word, i % 4 * 2 + i % 3 AS step
FROM generate_series(1, 240) AS i;

CREATE FUNCTION train_variant(variant int, rounds int) RETURNS bytea LANGUAGE sql RETURN
    bonsai_train_query(format('SELECT a, word, step + 100 * %s AS y FROM samples', variant), 'y',
                       jsonb_build_object('n_estimators', rounds, 'learning_rate', 0.5, 'threads', 1,
                                          'device', 'cpu', 'scan_workers', variant / 4));
CREATE FUNCTION trained(variant int) RETURNS bytea LANGUAGE sql RETURN train_variant(variant, 12);
CREATE FUNCTION endless(variant int) RETURNS bytea LANGUAGE sql RETURN train_variant(variant, 100000);

CREATE FUNCTION fold(text, float8) RETURNS text LANGUAGE sql IMMUTABLE RETURN md5($1 || $2);
CREATE AGGREGATE digest(float8) (sfunc = fold, stype = text, initcond = '');

-- Each returns a digest of what a family of functions gives.
CREATE VIEW documents AS
SELECT jsonb_build_object('a', a, 'note', format('%s and %s more', word, id % 20)) AS document,
       step + id % 5 / 10.0 AS y, id % 7 > 0 AS ended
FROM samples;
CREATE FUNCTION decided(variant int) RETURNS text LANGUAGE sql RETURN (
    SELECT md5(concat(string_agg(concat(CASE variant % 2 WHEN 0 THEN bonsai_predict_interval(model, d)::text
                                        ELSE bonsai_predict_survival(model, d, 3)::text END,
                                        (SELECT sum(contribution) FROM bonsai_explain_parts(model, d))),
                                 '' ORDER BY d::text),
                      bonsai_evaluate(model, d) -> 'rows', length(bonsai_report(model, 'documents')),
                      (SELECT count(*) FROM bonsai_dependence(model, 'documents', 'document.a'))))
    FROM bonsai_train('documents', 'y',
                      '{"search": {"max_depth": [2, 3]}, "folds": 2, "n_estimators": 5, "threads": 1, "device": "cpu"}'::jsonb
                      || CASE variant % 2 WHEN 0 THEN '{"intervals": true}' ELSE '{"event": "ended"}' END::jsonb) AS model,
         documents AS d
    GROUP BY model);

CREATE VIEW daily AS SELECT a, date '2024-01-01' + id / 4 AS day, step + id / 9 AS y FROM samples;
CREATE FUNCTION forecast(variant int) RETURNS text LANGUAGE sql RETURN (
    SELECT md5(string_agg(f::text, '' ORDER BY series, at))
    FROM bonsai_forecast('daily', 'day', 'y', variant, '{"series": "a", "threads": 1, "device": "cpu"}') AS f);

CREATE TABLE expected (variant int, model text, predictions text, decisions text, forecasts text);
DO $$
DECLARE
    model bytea;
BEGIN
    FOR variant IN 1..4 LOOP
        model := trained(variant);
        ASSERT bonsai_save('soak', model) = variant;
        ASSERT bool_and(abs(bonsai_predict(model, r) - step - 100 * variant) < 0.1) FROM samples AS r;
        INSERT INTO expected
        SELECT variant, md5(model), digest(bonsai_predict(model, r) ORDER BY id), decided(variant), forecast(variant)
        FROM samples AS r;
    END LOOP;
END
$$;

-- Returns the digest of the new live version's predictions.
CREATE FUNCTION replace_own_model(variant int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    own text := 'client ' || pg_backend_pid();
    saved int := bonsai_save(own, trained(variant));
BEGIN
    IF saved > 1 THEN
        PERFORM bonsai_drop(own, saved - 1);
    END IF;
    RETURN digest(bonsai_predict(bonsai_model(own), r) ORDER BY id) FROM samples AS r;
END
$$;
