-- Vector leaves, and effort "fast", through the rest of the product.
SET client_min_messages = error;
CREATE SCHEMA train_classes;
SET search_path = train_classes, public;

CREATE TABLE tickets AS
SELECT i AS id, (hashint4(i) & 1023) / 1024.0::float8 AS size,
       nullif('team ' || abs(hashint4(-i)) % 5, 'team 4') AS team, NULL::text AS kind
FROM generate_series(1, 900) AS i;
UPDATE tickets SET kind = coalesce(team, 'nobody') || CASE WHEN size > 0.5 THEN ', large' ELSE '' END;
ALTER TABLE tickets ADD PRIMARY KEY (id);

\set few '''{"n_estimators": 40, "learning_rate": 0.5, "max_depth": 4}'''
CREATE TABLE models AS
SELECT name, bonsai_train('tickets', 'kind', options) AS model
FROM (VALUES ('vector', :few || '{"multi_strategy": "multi_output_tree"}'::jsonb),
             ('each', :few),
             ('fast', '{"effort": "fast"}'),
             ('fast, each', '{"effort": "fast", "multi_strategy": "one_output_per_tree"}')) AS v (name, options);

-- Each learns the ten kinds. A hurried fit does not learn from the rows that stopped it.
SELECT name, d #>> '{options,multi_strategy}' AS strategy, d -> 'rows' AS rows,
       d #> '{validation,rows}' AS held_out,
       (SELECT avg((bonsai_predict_class(model, t) = kind)::int) > 0.98 FROM tickets AS t) AS learnt
FROM models, bonsai_describe(model) AS d ORDER BY name;

-- A vector tree is listed once for each class, and its contributions add up to the raw scores.
SELECT name, count(DISTINCT tree) AS trees
FROM models, bonsai_trees(model) WHERE name IN ('vector', 'each') GROUP BY name ORDER BY name;
SELECT max(abs(ln(p.probability) - e.raw + e.total)) < 1e-9 AS explained
FROM models, tickets AS t,
     LATERAL (SELECT class, sum(contribution) AS raw, ln(sum(exp(sum(contribution))) OVER ()) AS total
              FROM bonsai_explain(model, t) GROUP BY class) AS e,
     LATERAL (SELECT (bonsai_predict_proba(model, t) ->> e.class)::float8 AS probability) AS p
WHERE name = 'vector' AND id <= 20;

-- Continuing keeps the kind of leaves that was asked for, unless told otherwise.
SELECT options, bonsai_describe(bonsai_continue(model, 'tickets', options)) #>> '{options,multi_strategy}' AS strategy
FROM models, (VALUES ('{"n_estimators": 2}'::jsonb),
                     ('{"n_estimators": 2, "multi_strategy": "one_output_per_tree"}')) AS v (options)
WHERE name = 'vector';

-- The options that were chosen give the same trees in one fit, though the refit ran beside its folds.
WITH tuned AS MATERIALIZED (
    SELECT bonsai_train('tickets', 'kind', '{"max_depth": 3, "learning_rate": 0.6, "split": "random"}') AS model),
again AS MATERIALIZED (
    SELECT bonsai_train('tickets', 'kind', bonsai_describe(model) -> 'options') AS model FROM tuned)
SELECT bool_and(bonsai_predict_proba(tuned.model, t) = bonsai_predict_proba(again.model, t)) AS same
FROM tuned, again, tickets AS t;

-- With one output there is nothing to share.
SELECT bonsai_describe(bonsai_train('tickets', 'size',
       '{"n_estimators": 1, "multi_strategy": "multi_output_tree"}')) #> '{options,multi_strategy}' AS strategy;

SELECT bonsai_train('tickets', 'kind', '{"multi_strategy": "multi_output_tree", "dart_drop_rate": 0.1}');
SELECT bonsai_train('tickets', 'kind', '{"effort": "quick"}');

DROP SCHEMA train_classes CASCADE;
