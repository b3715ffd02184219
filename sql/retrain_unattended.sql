-- Retraining with nobody watching: changed columns, bad versions, and a run of rejections.
SET client_min_messages = error;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only
CREATE SCHEMA unattended;
SET search_path = unattended, public;

CREATE FUNCTION u(i bigint, stream int) RETURNS float8 LANGUAGE sql IMMUTABLE
    RETURN ((hashint8extended(i, stream) & 1048575) + 0.5) / 1048576;
CREATE TABLE people AS
SELECT i, u(i, 1) AS a, u(i, 2) AS b, i % 5 AS plan, u(i, 4) < 0.15 + 0.7 * u(i, 1) AS y
FROM generate_series(1, 7000) AS i;
CREATE TABLE t (id serial PRIMARY KEY, a float8, b float8, plan int, y boolean);
CREATE PROCEDURE add_rows() LANGUAGE sql AS
    'INSERT INTO t (a, b, plan, y) SELECT a, b, plan, y FROM people WHERE i <= 3000';
CREATE PROCEDURE reload() LANGUAGE sql AS 'TRUNCATE t RESTART IDENTITY; CALL add_rows()';

-- A run without its figures, and how the live version then does on people that none has seen.
CREATE FUNCTION run(name text, more jsonb = '{}', source regclass = 't')
RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(' | ', outcome, comparison, regexp_replace(reason, '-?\d+\.\d+|\d+(?= times)', '#', 'g'))
    FROM bonsai_retrain(name, source, 'y', '{"n_estimators": 30, "max_depth": 2}' || more)
$$;
CREATE FUNCTION is_good(name text) RETURNS boolean LANGUAGE sql AS $$
    SELECT (bonsai_evaluate(bonsai_model(name), p) -> 'logloss')::float8 < 0.625
    FROM people AS p WHERE i > 3000
$$;
CREATE FUNCTION features(name text) RETURNS jsonb LANGUAGE sql AS
    $$SELECT bonsai_describe(bonsai_model($1, max(version))) -> 'features'
      FROM bonsai_models WHERE name = $1$$;
\set deep '{"max_depth": 12, "n_estimators": 60, "learning_rate": 0.3, "min_data_in_leaf": 1}'

-- A load runs twice into a table with a serial key, and is then repaired.
CALL reload();
SELECT run('doubled');
CALL add_rows();
SELECT run('doubled', :'deep');
DELETE FROM t WHERE id > 3000;
SELECT run('doubled'), is_good('doubled');

-- The doubled night's version, deployed by hand, has seen the held-out rows under other keys.
SELECT bonsai_deploy('doubled', 2), is_good('doubled');
SELECT run('doubled'), is_good('doubled');

-- The same where it is the first version, and where it was saved.
CALL add_rows();
SELECT run('doubled first', :'deep') ~ '^promoted', is_good('doubled first');
SELECT bonsai_save('saved', bonsai_train('t', 'y', :'deep')), is_good('saved');
CALL reload();
SELECT run('doubled first'), is_good('doubled first');
CALL add_rows();
SELECT bonsai_save('saved', bonsai_train_query('SELECT a, b, plan, y FROM t WHERE id <= 3000', 'y', :'deep'));
SELECT run('saved');
CALL reload();
SELECT run('saved'), is_good('saved');

-- Rows that come back under new keys are no fault, and give the live version no advantage.
SELECT run('new keys', :'deep') ~ '^promoted';
TRUNCATE t;
CALL add_rows();
SELECT run('new keys'), is_good('new keys');

-- A column that is filled only after the outcome is added. Then an old one is overwritten after it.
CALL reload();
SELECT run('leak') ~ '^promoted';
ALTER TABLE t ADD cancel_reason text;
UPDATE t SET cancel_reason = 'price' WHERE y;
SELECT run('leak');
SELECT features('leak');
ALTER TABLE t DROP cancel_reason;
UPDATE t SET b = NULL WHERE y;
SELECT run('leak'), is_good('leak');

-- A first version that had the leak does not keep an honest one out. Nor does one that learnt nothing.
SELECT run('leak first') ~ '^promoted';
CALL reload();
SELECT run('leak first'), is_good('leak first');
UPDATE t SET y = u(id, 9) < 0.5;
SELECT run('noise first') ~ '^promoted';
CALL reload();
SELECT run('noise first'), is_good('noise first');

-- From the third rejection in a row, each is a warning.
SELECT run('unit') ~ '^promoted';
UPDATE t SET a = a * 100;
SET client_min_messages = warning;
SELECT run('unit') ~ '^rejected' FROM generate_series(1, 3);
SET client_min_messages = error;

-- Deploying a challenger accepts the new unit. If that was a mistake, the old one is accepted again.
SELECT bonsai_deploy('unit', 4);
SELECT run('unit') FROM generate_series(1, 2);
CALL reload();
SELECT run('unit'), is_good('unit');
UPDATE t SET a = a * 100;
SELECT run('unit');

-- A model that was saved has no survey, but its own record of its rows serves.
CALL reload();
SELECT bonsai_save('by hand', bonsai_train('t', 'y', '{"n_estimators": 30, "max_depth": 2}'));
UPDATE t SET a = a * 100;
SELECT run('by hand');
CALL reload();
UPDATE t SET y = u(id, 9) < 0.5;
SELECT run('by hand');
CALL reload();
DELETE FROM t WHERE id > 1000;
SELECT run('by hand');

-- Customers leave and arrive, and the others' rows are updated. None of that is a fault.
CREATE TABLE customers AS SELECT i AS id, a, b, 30 + 900 * u(i, 5) AS spent, y FROM people WHERE i <= 3000;
CREATE VIEW keyless AS SELECT a, b, spent, y FROM customers;
ALTER TABLE customers ADD PRIMARY KEY (id);
CREATE FUNCTION pass_a_week(week int) RETURNS void LANGUAGE sql AS $$
    UPDATE customers SET spent = spent + 10, y = y OR u(id, 20 + week) < 0.02 * a WHERE id % 7 = week;
    INSERT INTO customers SELECT i, a, b, 20 + 10 * u(i, 5), false FROM people WHERE (i - 2901) / 100 = week;
$$;
SELECT run('keyed', source => 'customers') ~ '^promoted', run('keyless', source => 'keyless') ~ '^promoted';
SELECT week, pass_a_week(week), run('keyed', source => 'customers') ~ 'looks changed|^failed',
       run('keyless', source => 'keyless') ~ 'looks changed|^failed'
FROM generate_series(1, 4) AS week;

-- Rows with few values are copies by nature, and more so as they grow. Twice each is not natural.
CREATE TABLE coarse AS SELECT round(a * 9) AS a, round(b * 9) AS b, y FROM people WHERE i <= 400;
SELECT run('coarse', source => 'coarse') ~ '^promoted';
INSERT INTO coarse SELECT round(a * 9), round(b * 9), y FROM people WHERE i > 400;
SELECT run('coarse', source => 'coarse') ~ 'looks changed|^failed';
INSERT INTO coarse TABLE coarse;
SELECT run('coarse', source => 'coarse');

-- Copies differ in what the load stamps on them, and a view does not hide which columns those are.
CREATE TABLE events (id serial, loaded timestamptz DEFAULT '2024-01-01'::timestamptz + random() * interval '1 day',
                     a float8, y boolean);
CREATE VIEW event_view AS SELECT loaded AS at, a, y FROM events;
INSERT INTO events (a, y) SELECT a, y FROM people WHERE i <= 1000;
SELECT run('stamped', '{"split": "random"}', 'event_view') ~ '^promoted';
INSERT INTO events (a, y) SELECT a, y FROM events WHERE id > 900;
SELECT run('stamped', source => 'event_view');

-- A column whose values one run holds out, and the next does not, has not begun to leak.
CREATE TABLE stores AS SELECT 'store ' || i % 12 AS store, a, i % 12 + a AS y FROM people WHERE i <= 1200;
SELECT run('stores', '{"split": {"by": "store"}}', 'stores') ~ '^promoted';
SELECT run('stores', '{"split": "random", "validation": 0.2}', 'stores') ~ '^promoted';

-- The columns keep their order and their constraints. One that is gone is left out.
CALL reload();
SELECT run('shape', '{"features": ["plan", "b", "a"], "categorical": ["plan"], "monotone": {"a": 1, "b": -1},
                      "interactions": [["a", "b"], ["plan"]]}') ~ '^promoted';
SELECT run('shape') ~ '^promoted', features('shape');
ALTER TABLE t RENAME b TO c;
SET client_min_messages = warning;
SELECT run('shape') ~ '^promoted.*"b" is gone.*"c" is new';
SET client_min_messages = error;
SELECT features('shape');
SELECT o -> 'categorical', o -> 'monotone', o -> 'interactions'
FROM jsonb_extract_path(bonsai_describe(bonsai_model('shape')), 'options') AS o;
SELECT run('shape', '{"exclude": "plan"}') !~ '^failed';
SELECT features('shape');
SELECT run('shape', '{"features": ["a", "c"], "monotone": {}}') !~ '^failed';
SELECT features('shape');

-- Where training finds entities or a time order, the primary key would flatter every challenger.
CREATE TABLE visits AS
SELECT i AS id, 'patient ' || i / 10 AS patient, u(i / 10, 1) AS height, u(i, 2) AS a,
       u(i / 10, 3) < 0.2 + 0.6 * u(i, 2) AS y
FROM generate_series(0, 3999) AS i;
CREATE TABLE sales AS
SELECT i AS id, timestamp '2024-01-01' + i * interval '1 hour' AS at, u(i, 1) AS a,
       i / 400.0 + 3 * (i % 24 BETWEEN 9 AND 17)::int + 2 * u(i, 1) + u(i, 2) AS y
FROM generate_series(0, 3999) AS i;
CREATE VIEW keyless_sales AS SELECT at, a, y FROM sales;
ALTER TABLE visits ADD PRIMARY KEY (id);
ALTER TABLE sales ADD PRIMARY KEY (id);
SELECT bonsai_save('rule: saved', bonsai_train('sales', 'y', '{"n_estimators": 30, "max_depth": 2,
                                               "validation": {"latest": "at", "fraction": 0.1}}'));
SELECT name, run(name, more::jsonb, source::regclass) ~ '^failed', run(name, '{}', source::regclass) ~ '^failed'
FROM (VALUES ('rule: entities', 'visits', '{}'), ('rule: time', 'sales', '{}'),
             ('rule: no key', 'keyless_sales', '{}'), ('rule: saved', 'sales', '{}'),
             ('rule: given', 'sales', '{"validation": {"latest": "at", "fraction": 0.1}}'),
             ('rule: by split', 'sales', '{"split": {"latest": "id"}}'),
             ('rule: random', 'sales', '{"split": "random"}')) AS v (name, source, more);
SELECT name, hold_out, about #> '{options,split}', about -> 'features'
FROM bonsai_models, bonsai_describe(bonsai_model(name)) AS about WHERE name ~ '^rule' AND live ORDER BY name;

-- The time column of option "validation" lends its calendar parts, and a row may lack it.
SELECT (bonsai_evaluate(bonsai_model('rule: given'), s) -> 'rmse')::float8 < 1 FROM sales AS s;
SELECT bonsai_predict(bonsai_model('rule: given'), s) > 0 FROM (SELECT 0.5 AS a) AS s;

-- The key of the entities was set aside again, though the live version had it as a column.
SELECT splits = 0 FROM bonsai_importance(bonsai_model('rule: entities')) WHERE feature = 'patient';

SELECT count(bonsai_drop(name)) FROM (SELECT DISTINCT name FROM bonsai_runs) AS n;
DROP SCHEMA unattended CASCADE;
