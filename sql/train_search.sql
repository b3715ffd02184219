-- Searches: option "search", effort "best", bonsai_trials and bonsai_cross_validate.
SET client_min_messages = error;
CREATE SCHEMA search;
SET search_path = search, public;

CREATE FUNCTION u(i bigint, k bigint) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN ((hashint8extended(i, k) & 1048575) + 0.5)::float8 / 1048576;
CREATE FUNCTION stored(model bytea, key text DEFAULT 'score') RETURNS float8 LANGUAGE sql
RETURN (bonsai_describe(model) -> 'validation' -> key)::float8;
CREATE FUNCTION generated(model bytea) RETURNS SETOF text LANGUAGE sql
BEGIN ATOMIC SELECT DISTINCT part FROM bonsai_trees(model) WHERE part LIKE '%(%'; END;

-- The label has a ratio in it, and an effect of each pair of shop and item that neither has alone.
CREATE VIEW world AS
SELECT i, price, income, age, 'shop ' || shop AS shop, 'item ' || item AS item,
       jsonb_build_object('w', round(u(i, 7)::numeric, 2), 'tags', jsonb_build_array('t' || i % 5)) AS attrs,
       2 * price / income + age + 2 * u(100 * shop + item, 9) + 0.2 * u(i, 6) AS y
FROM generate_series(1, 4000) AS i,
     LATERAL (SELECT (1 + u(i, 1))::real AS price, 1 + u(i, 2) AS income, u(i, 3) AS age,
                     floor(12 * u(i, 4))::int AS shop, floor(12 * u(i, 5))::int AS item) AS x;
CREATE TABLE sales AS
SELECT price, CASE WHEN i % 50 > 0 THEN income END AS income, age, shop, item, attrs, y
FROM world WHERE i <= 1000;
CREATE TABLE later AS SELECT * FROM world WHERE i > 1000;
\set best '{"effort": "best", "trials": 4, "folds": 2, "learning_rate": 0.2}'

CREATE TABLE m AS
SELECT bonsai_train('sales', 'y', :'best') AS best,
       bonsai_train('sales', 'y', '{"learning_rate": 0.2}') AS normal;
SELECT actual < 0.9 * usual AS gains, stored(best) BETWEEN actual AND 1.6 * actual AS honest,
       bonsai_describe(best) -> 'rows' AS rows, bonsai_describe(best) -> 'options' AS options,
       EXISTS (SELECT FROM generated(best) AS g WHERE g ~ '^ratio.(price, income|income, price)') AS ratio,
       EXISTS (SELECT FROM generated(best) AS g WHERE g ~ '^cross.(shop, item|item, shop).$') AS crossed
FROM m, LATERAL (SELECT (bonsai_evaluate(best, l) -> 'rmse')::float8 AS actual,
                        (bonsai_evaluate(normal, l) -> 'rmse')::float8 AS usual
                 FROM later AS l) AS e;
SELECT count(*), round(sum(weight)::numeric, 9) AS weights, count(score) AS scored,
       count(options -> 'generated') AS generating, (SELECT count(*) FROM m, bonsai_trials(normal)) AS normal
FROM m, bonsai_trials(best);

-- It is an ordinary model: every form of row and of scoring agrees, and the explanations add up.
CREATE TABLE in_batches AS SELECT i, bonsai_predict((SELECT best FROM m), l) AS p FROM later AS l;
SET bonsai.batch_scoring = off;
SELECT bool_and(p = bonsai_predict(best, l)) AS alone,
       bool_and(p = bonsai_predict(best, to_jsonb(l))) AS as_json
FROM m, later AS l JOIN in_batches USING (i);
RESET bonsai.batch_scoring;
SELECT max(abs(p - (SELECT sum(contribution) FROM bonsai_explain(best, l)))) < 1e-9 AS columns,
       max(abs(p - (SELECT sum(contribution) FROM bonsai_explain_parts(best, l)))) < 1e-9 AS parts
FROM m, later AS l JOIN in_batches USING (i) WHERE i <= 1010;
SELECT abs((SELECT sum(gain) FROM bonsai_importance(best))
           / (SELECT sum(gain) FROM bonsai_trees(best)) - 1) < 1e-9 AS gains_add_up,
       bonsai_report(best, 'sales') LIKE '%</html>%' AS reports,
       bonsai_describe(bonsai_continue(best, 'sales', '{"n_estimators": 3}')) ->> 'trees'
           = ((bonsai_describe(best) -> 'trees')::int + 3)::text AS continues
FROM m;
SELECT bonsai_to_xgboost(best) FROM m;
SELECT bonsai_to_xgboost(bonsai_train('sales', 'y', :'best'::jsonb
           || '{"generate_features": false, "exclude": "attrs", "n_estimators": 5}')) LIKE '{%' AS exports;

-- Neither the order of the rows nor the threads matter.
SELECT best = bonsai_train_query('SELECT * FROM sales ORDER BY age', 'y',
                                 :'best'::jsonb || '{"threads": 3}') AS same_bytes
FROM m;

-- What training measured on its bins is what the stored model gives, for crosses too.
CREATE VIEW marked AS SELECT *, u((age * 1e9)::bigint, 1) < 0.3 AS held FROM sales;
WITH v AS MATERIALIZED (
    SELECT bonsai_train('marked', 'y', :'best'::jsonb
                        || '{"validation": {"column": "held"}, "n_estimators": 30}') AS model)
SELECT abs(stored(model) / (SELECT (bonsai_evaluate(model, t) -> 'rmse')::float8
                            FROM marked AS t WHERE held) - 1) < 1e-6 AS same_score,
       stored(model, 'rows') = (SELECT count(*) FROM marked WHERE held) AS same_rows,
       EXISTS (SELECT FROM generated(model) AS g WHERE g LIKE 'cross%') AS crossed
FROM v;

-- Held-out rows do not decide which combinations are kept, even where they are too many for all.
CREATE FUNCTION with_held_out(spread int) RETURNS bytea LANGUAGE sql
RETURN bonsai_train_query(format($$
    SELECT 'a' || i %% 199 AS a, 'b' || CASE WHEN i > 30000 THEN 101 + i %% %s ELSE i %% 101 END AS b,
           search.u(i %% (199 * 101), 1) + search.u(i, 2) / 9 AS y, i > 30000 AS held
    FROM generate_series(1, 44000) AS i$$, spread), 'y',
    '{"effort": "best", "trials": 2, "folds": 2, "n_estimators": 3, "learning_rate": 0.5,
      "split": "random", "validation": {"column": "held"}}');
WITH two AS MATERIALIZED (SELECT with_held_out(97) AS one, with_held_out(1) AS other)
SELECT bool_and(bonsai_predict(one, r) = bonsai_predict(other, r)) AS same,
       (SELECT count(*) > 0 FROM two, generated(other)) AS generates
FROM two, generate_series(15001, 15300) AS i, jsonb_build_object('a', 'a' || i % 199, 'b', 'b' || i % 101) AS r;

-- Its intervals have widths of their own.
SELECT count(DISTINCT round(((i).upper - (i).lower)::numeric, 6)) > 1 AS widths_vary
FROM bonsai_train('sales', 'y', :'best'::jsonb || '{"intervals": true, "n_estimators": 10}') AS model,
     LATERAL (SELECT bonsai_predict_interval(model, l) AS i FROM later AS l LIMIT 50) AS s;

-- Nine columns together name a customer, whose key the table lacks. No few of them do.
CREATE VIEW visits AS
SELECT i, floor(3 * u(i, 1)) AS channel, floor(2 * u(i, 2)) AS is_new,
       'k' || floor(3 * u(c, 11)) AS c1, 'k' || floor(3 * u(c, 12)) AS c2, nullif(floor(3 * u(c, 13)), 0) AS c3,
       floor(3 * u(c, 14)) AS c4, floor(3 * u(c, 15)) AS c5, floor(3 * u(c, 16)) AS c6,
       floor(3 * u(c, 17)) AS c7, floor(3 * u(c, 18)) AS c8, floor(3 * u(c, 19)) AS c9,
       u(c, 20) + 0.2 * u(i, 3) AS y
FROM generate_series(1, 3000) AS i, LATERAL (SELECT i % 300 AS c) AS customer;
CREATE VIEW past_visits AS SELECT * FROM visits WHERE i <= 2400;
CREATE TABLE visit_models AS
SELECT generates, bonsai_train('past_visits', 'y', :'best'::jsonb || '{"exclude": "i", "n_estimators": 20}'
                                                   || jsonb_build_object('generate_features', generates)) AS model
FROM unnest('{f, t}'::boolean[]) AS generates;
SELECT generates, rmse < 0.85 * max(rmse) OVER () AS gains,
       EXISTS (SELECT FROM generated(model) AS g WHERE g ~ '^cross.(c[1-9](, |.$)){9}$') AS crossed
FROM visit_models,
     LATERAL (SELECT (bonsai_evaluate(model, t) -> 'rmse')::float8 FROM visits AS t WHERE i > 2400) AS e (rmse)
ORDER BY 1;

-- Constraints hold.
WITH c AS MATERIALIZED (
    SELECT bonsai_train('sales', 'y', :'best'::jsonb
                        || '{"monotone": {"income": -1}, "n_estimators": 30}') AS model)
SELECT bool_and(bonsai_predict(model, to_jsonb(l)) >=
                bonsai_predict(model, to_jsonb(l) || jsonb_build_object('income', income + 0.05))) AS monotone,
       (SELECT count(*) > 0 FROM c, generated(model)) AS generates
FROM c, later AS l WHERE i <= 1300;
WITH c AS MATERIALIZED (
    SELECT bonsai_train('sales', 'y', :'best'::jsonb
                        || '{"interactions": [["price"], ["income", "age"]], "n_estimators": 30}') AS model)
SELECT max(abs(bonsai_predict(model, r) - bonsai_predict(model, r || '{"price": 1.1}')
               - bonsai_predict(model, r || '{"income": 1.9}')
               + bonsai_predict(model, r || '{"price": 1.1, "income": 1.9}'))) < 1e-9 AS additive
FROM c, later AS l, to_jsonb(l) AS r WHERE i <= 1100;

-- On pure noise it is as good as a constant, and says so.
CREATE VIEW noise AS SELECT i, price, income, age, shop, item, u(i, 20) < 0.5 AS y FROM world;
WITH n AS MATERIALIZED (
    SELECT bonsai_train_query('SELECT price, income, age, shop, item, y FROM noise WHERE i <= 1000',
                              'y', '{"effort": "best", "trials": 6}') AS model)
SELECT (SELECT (bonsai_evaluate(model, t) -> 'logloss')::float8 FROM noise AS t WHERE i > 1000)
           < 1.01 * ln(2) AS constant,
       stored(model) > 0.99 * stored(model, 'baseline') AS says_so,
       bonsai_describe(model) #>> '{findings,0,kind}' AS finding
FROM n;

-- A grid is tried whole, and the winner's options give the model.
CREATE VIEW plain AS SELECT price, income, age, y FROM sales;
CREATE TABLE grid AS
SELECT bonsai_train('plain', 'y', '{"search": {"depth": [1, 3], "eta": [0.01, 0.3]}, "n_estimators": 20}') AS model;
SELECT options -> 'max_depth' AS depth, options -> 'learning_rate' AS rate,
       rank() OVER (ORDER BY score), weight
FROM grid, bonsai_trials(model) ORDER BY 1, 2;
WITH again AS MATERIALIZED (
    SELECT bonsai_train('plain', 'y', options) AS winner FROM grid, bonsai_trials(model) WHERE weight = 1)
SELECT bool_and(bonsai_predict(model, l) = bonsai_predict(winner, l)) AS same FROM grid, again, later AS l;
SELECT model = bonsai_train('plain', 'y', '{"n_estimators": 20, "trials": 4, "search":
                   {"learning_rate": ["0.01", 0.3, 0.3], "max_depth": [1.0, 3]}}') AS any_spelling
FROM grid;

SELECT DISTINCT options -> 'grower' AS as_in_lightgbm
FROM bonsai_trials(bonsai_train('plain', 'y', '{"search": {"num_leaves": [3, 5]}, "n_estimators": 1}'));

-- Ranges, and a time limit, which only decides the trials.
\set ranges '{"n_estimators": 2, "folds": 2, "search": {"max_depth": {"from": 2, "to": 4}, "learning_rate": {"from": 0.001, "to": 0.1, "log": true}}}'
SELECT count(DISTINCT options), array_agg(DISTINCT options -> 'max_depth') AS depths,
       min(rate) >= 0.001 AND max(rate) <= 0.1 AS within,
       count(*) FILTER (WHERE rate < 0.01) BETWEEN 13 AND 17 AS even_in_logarithm
FROM bonsai_trials(bonsai_train('plain', 'y', :'ranges'::jsonb || '{"trials": 30}')),
     LATERAL (SELECT (options -> 'learning_rate')::float8) AS r (rate);
SELECT bonsai_describe(model) #> '{options,trials}' AS trials,
       model = bonsai_train('plain', 'y', bonsai_describe(model) -> 'options') AS same_bytes
FROM bonsai_train('plain', 'y', :'ranges'::jsonb || '{"time_limit": 1e-9}') AS model;

-- Cross-validation agrees with folds made by hand: here the periods, each after those before it.
CREATE TABLE periods AS
SELECT i % 7 AS period, floor(10 * u(i, 1)) AS a, floor(10 * u(i, 2)) AS b,
       u(i, 3) < 0.1 + 0.08 * floor(10 * u(i, 1)) AS y
FROM generate_series(1, 1400) AS i;
\set fixed '{"n_estimators": 20, "max_depth": 3, "features": ["a", "b"]}'
SELECT fold, rows, metric, abs(score / (hand -> 'logloss')::float8 - 1) < 1e-3 AS agrees,
       score < baseline AS has_skill
FROM bonsai_cross_validate('periods', 'y', :'fixed'::jsonb || '{"split": {"latest": "period"}, "folds": 3}'),
     bonsai_train_query('SELECT * FROM periods WHERE period < ' || 7 - fold, 'y', :'fixed') AS model,
     LATERAL (SELECT bonsai_evaluate(model, p) FROM periods AS p WHERE period = 7 - fold) AS h (hand);

-- With its tuning, or a search, it foretells the score on new rows. Entities stay whole.
SELECT options, count(*), sum(rows), avg(score) / (
           SELECT (bonsai_evaluate(model, l) -> 'rmse')::float8 FROM later AS l) BETWEEN 0.9 AND 1.1 AS foretells
FROM unnest('{"{}", "{\"effort\": \"fast\"}", "{\"effort\": \"best\", \"trials\": 2}"}'::jsonb[]) AS options,
     bonsai_train('plain', 'y', options || '{"learning_rate": 0.3}') AS model,
     bonsai_cross_validate('plain', 'y', options || '{"learning_rate": 0.3, "folds": 3}')
GROUP BY options, model ORDER BY options::text COLLATE "C";
SELECT array_agg(rows) FROM bonsai_cross_validate('periods', 'y', '{"n_estimators": 1, "split": {"by": "period"}, "folds": 7}');

-- Refusals.
CREATE FUNCTION refusal(options text, source regclass DEFAULT 'plain') RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM bonsai_train(source, 'y', options);
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
\pset format unaligned
SELECT refusal(options) FROM unnest(ARRAY[
    '{"search": []}', '{"search": {}}', '{"search": {"max_dept": [1]}}', '{"search": {"max_bin": [8]}}',
    '{"search": {"depth": []}}', '{"search": {"depth": [1, 99]}}', '{"search": {"depth": [null]}}',
    '{"search": {"depth": [1], "max_depth": [2]}}', '{"search": {"eta": [0.1]}, "learning_rate": 0.1}',
    '{"search": {"eta": {"from": 0.3, "to": 0.1}}}', '{"search": {"eta": {"from": 0.1}}}',
    '{"search": {"alpha": {"from": 0, "to": 1, "log": true}}}', '{"search": {"grower": {"from": 0, "to": 1}}}',
    '{"search": {"depth": [4, 13]}, "grower": "oblivious"}', '{"effort": "best", "trials": 1001}',
    '{"effort": "best", "folds": 1}', '{"trials": 3}', '{"folds": 3}', '{"time_limit": 3}']) AS options;
CREATE VIEW few AS SELECT * FROM plain LIMIT 20;
SELECT refusal('{"search": {"depth": [1, 2]}}', 'few'), refusal('{"effort": "best"}', 'few');
SELECT * FROM bonsai_cross_validate('plain', 'y', '{"validation": 0.2}');

DROP SCHEMA search CASCADE;
