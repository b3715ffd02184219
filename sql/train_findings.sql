-- What training says of leaks, identifiers and scores that mean little; what a model keeps; and scale.
SET client_min_messages = warning;
CREATE SCHEMA findings;
SET search_path = findings, public;

CREATE FUNCTION u(i bigint, k bigint) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN ((hashint8extended(i, k) & 1048575) + 0.5)::float8 / 1048576;
CREATE TABLE t AS
SELECT i, u(i, 1) AS a, u(i, 2) AS b, u(i, 3) < 0.05 + 0.4 * u(i, 1) AS churned,
       CASE WHEN u(i, 4) < 0.3 THEN 100 * u(i, 1) + 50 * u(i, 5) ELSE 0 END AS amount
FROM generate_series(1, 2000) AS i;
CREATE FUNCTION fit(columns text, label text, options jsonb DEFAULT '{}') RETURNS bytea LANGUAGE sql
RETURN bonsai_train_query(format('SELECT a, b, %s FROM t', columns), label, '{"n_estimators": 5}' || options);
CREATE FUNCTION found(columns text, label text, options jsonb DEFAULT '{}') RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(concat_ws(':', f ->> 'kind', f ->> 'column'), ' ')
        FROM jsonb_array_elements(bonsai_describe(fit(columns, label, options)) -> 'findings') AS f);

-- Columns that give the label away.
SELECT found('churned, CASE WHEN churned THEN 5 + u(i, 9) ELSE u(i, 9) END AS refund', 'churned');
SELECT found($$churned, CASE WHEN churned AND i % 2 = 0 THEN 'reason ' || i END AS reason$$, 'churned');
SET client_min_messages = error;
SELECT label, found(label || ', ' || extra || ' AS x', label)
FROM (VALUES ('churned', $$CASE WHEN churned THEN 'closed' ELSE 'open' || i % 3 END$$),
             ('churned', 'CASE WHEN NOT churned THEN u(i, 9) END'),
             ('churned', $$CASE WHEN churned THEN date '2024-01-01' + i % 300 END$$),
             ('amount', 'amount * 1.2 + u(i, 9) / 10'),
             ('amount', $$CASE WHEN amount > 0 THEN date '2024-01-01' + i % 300 END$$),
             -- These only help.
             ('churned', 'churned::int + 3 * u(i, 9)'),
             ('churned', 'CASE WHEN u(i, 8) < 0.3 + 0.4 * churned::int THEN u(i, 9) END'),
             ('amount', 'amount + 100 * u(i, 9)')) AS v (label, extra);

-- Identifiers that are not keys are a warning only if the label follows them.
SET client_min_messages = warning;
SELECT found('churned, i AS n, md5(i::text) AS token', 'churned');
SELECT found('churned, row_number() OVER (ORDER BY churned::int + 2 * u(i, 9)) AS line', 'churned');
SELECT found('churned, i AS n', 'churned', '{"features": ["a", "n"]}');

-- Scores that mean little. Their numbers are left out, which any change of the tuning would move.
SET client_min_messages = error;
SELECT f ->> 'kind' AS kind, regexp_replace(f ->> 'message', '\d[\d.]*', '#', 'g') AS message, f ->> 'remedy' AS remedy
FROM (VALUES ('u(i, 9) < 0.3 AS y'), ('u(i, 9) AS y'), ('i % 200 = 0 AS y')) AS v (label),
     jsonb_array_elements(bonsai_describe(fit(label, 'y', '{"n_estimators": null, "max_depth": 3}')) -> 'findings') AS f;

-- The baseline is the training rows' best constant, judged on the held-out rows.
CREATE VIEW with_held AS SELECT a, b, amount, i % 4 = 0 AS held FROM t;
SELECT abs((d #> '{validation,baseline}')::float8 / expected - 1) < 1e-9 AS is_right,
       d #> '{validation,baseline}' = bonsai_describe(bonsai_continue(m, 'with_held', options)) #> '{validation,baseline}' AS when_continued
FROM (SELECT '{"validation": {"column": "held"}, "n_estimators": 5}'::jsonb AS options) AS o,
     fit('amount, i % 4 = 0 AS held', 'amount', options) AS m, bonsai_describe(m) AS d,
     (SELECT sqrt(avg((amount - (SELECT avg(amount) FROM t WHERE i % 4 <> 0)) ^ 2)) AS expected
      FROM t WHERE i % 4 = 0) AS e;

-- A model holds the texts of a column only if some tree tells them apart.
SELECT extra, position('@example' IN encode(fit('churned, ' || extra || ' AS email', 'churned', options), 'escape')) > 0 AS holds_texts
FROM (VALUES ($$'user' || i % 500 || '@example'$$, '{"max_depth": 1, "n_estimators": 2}'::jsonb),
             ($$CASE WHEN churned THEN 'user' || i % 100 || '@example' END$$, '{"max_depth": 1}'),
             ($$'user' || i % 5 + 5 * churned::int || '@example'$$, '{}')) AS v (extra, options);
SELECT (bonsai_evaluate(m, r) -> 'auc')::float8 AS auc_by_null_alone
FROM (SELECT a, b, churned, CASE WHEN churned THEN 'user' || i % 100 END AS email FROM t) AS r,
     fit($$churned, CASE WHEN churned THEN 'user' || i % 100 END AS email$$, 'churned', '{"max_depth": 1}') AS m;

-- The scale of weights, and of a label under a log link, does not matter.
CREATE TABLE rates AS
SELECT u(i, 1) AS a, u(i, 2) AS b, 0.5 + u(i, 6) AS w, i > 800 AS is_test,
       floor(exp(2 * u(i, 1)) * 2 * u(i, 3)) AS y
FROM generate_series(1, 3000) AS i;
CREATE FUNCTION scaled_loss(options jsonb, weights float8, labels float8) RETURNS float8 LANGUAGE sql
RETURN (SELECT sqrt(avg((bonsai_predict(m, r) / labels - y) ^ 2))
        FROM bonsai_train_query(format('SELECT a, b, w * %s AS w, y * %s AS y FROM rates WHERE NOT is_test',
                                       weights, labels), 'y', options || '{"weight": "w"}') AS m,
             rates AS r
        WHERE is_test);
SELECT options, bool_and(abs(scaled_loss(options, weights, labels) / reference - 1) < 0.02) AS is_as_good
FROM unnest(ARRAY['{"max_depth": 3}', '{"n_estimators": 50}', '{"objective": "poisson", "max_depth": 3}',
                  '{"objective": "poisson", "n_estimators": 50}', '{"objective": "tweedie", "n_estimators": 50}',
                  '{"objective": "quantile", "n_estimators": 50}']::jsonb[]) AS options,
     scaled_loss(options, 1, 1) AS reference,
     (VALUES (1e-8, 1), (1e8, 1), (1, 1e-8), (1, 1e8)) AS scales (weights, labels)
GROUP BY options ORDER BY options::text COLLATE "C";
SELECT scaled_loss('{"n_estimators": 50, "reg_lambda": 1}', 1e-8, 1) >
       1.2 * scaled_loss('{"n_estimators": 50}', 1e-8, 1) AS a_given_penalty_stays;

-- The options that bonsai_describe shows are accepted back, and give the same trees.
SELECT options, NOT EXISTS (SELECT * FROM bonsai_trees(m) EXCEPT
                            SELECT * FROM bonsai_trees(fit('amount', 'amount', bonsai_describe(m) -> 'options'))) AS same
FROM unnest(ARRAY['{"sampling": "goss", "n_estimators": null, "grower": "depthwise"}',
                  '{"objective": "huber", "grower": "oblivious", "max_leaves": 5}',
                  '{"objective": "tweedie", "split": "random", "dart_drop_rate": 0.1}',
                  '{"validation": 0.2, "early_stopping_rounds": 1, "monotone": {"a": 1}}']::jsonb[]) AS options,
     fit('amount', 'amount', options) AS m;

SET client_min_messages = warning;
SELECT max(leaves) FROM (SELECT count(*) FILTER (WHERE feature IS NULL) AS leaves
                         FROM bonsai_trees(fit('amount', 'amount', '{"max_leaves": 1}')) GROUP BY tree) AS trees;

SET client_min_messages = error;
DROP SCHEMA findings CASCADE;
