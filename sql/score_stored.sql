-- What docs/scoring.md says of generated columns and triggers.
SET client_min_messages = error;
CREATE SCHEMA score_stored;
SET search_path = score_stored, public;

CREATE TABLE customers (age float8, y float8,
                        visits float8 GENERATED ALWAYS AS (age::int * 7 % 13) STORED);
INSERT INTO customers (age) SELECT i FROM generate_series(1, 1000) i;
UPDATE customers SET y = sin(age) + visits;
SELECT bonsai_train('customers', 'y', '{"features": ["age", "visits"], "n_estimators": 100}')
    AS model \gset
CREATE TABLE models AS SELECT :'model'::bytea AS model;

CREATE TABLE stored AS TABLE customers;
ALTER TABLE stored ADD risk float8
    GENERATED ALWAYS AS (bonsai_predict(:'model'::bytea, ARRAY[age, visits])) STORED;
CREATE INDEX ON stored (risk);
INSERT INTO stored (age, visits) VALUES (5000, 3);
SELECT count(*), bool_and(risk = bonsai_predict(model, s)) AS up_to_date FROM models, stored s;

CREATE FUNCTION can_index_the_call() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE INDEX ON stored (bonsai_predict(%L::bytea, ARRAY[age, visits]))',
                   (SELECT model FROM models));
    RETURN true;
EXCEPTION WHEN program_limit_exceeded THEN
    RETURN false;
END
$$;
SELECT can_index_the_call() = (current_setting('server_version_num')::int >= 180000) AS only_from_18;

CREATE TABLE seen (moment text, score float8);
CREATE FUNCTION score() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO seen SELECT TG_WHEN, bonsai_predict(model, NEW) FROM models;
    RETURN NEW;
END
$$;
CREATE TRIGGER early BEFORE INSERT ON customers FOR EACH ROW EXECUTE FUNCTION score();
CREATE TRIGGER late AFTER INSERT ON customers FOR EACH ROW EXECUTE FUNCTION score();
INSERT INTO customers (age) VALUES (13);
SELECT moment, score = bonsai_predict(model, ROW(13, NULL)) AS as_with_null,
       score = bonsai_predict(model, ROW(13, 0)) AS as_stored
FROM models, seen ORDER BY moment DESC;

DROP SCHEMA score_stored CASCADE;
