-- Explaining a prediction, and looking into a model.
SET client_min_messages = warning;
CREATE SCHEMA explained;
SET search_path = explained, public;

CREATE TABLE sales AS
    SELECT at, shop, size, unused, exposure,
           (extract(isodow FROM at) > 5)::int * 8 + (extract(hour FROM at) > 11)::int * 4 +
           (shop = 'b')::int * 2 + size[2] AS y
    FROM generate_series(1, 3000) i, LATERAL (
        SELECT timestamp '2024-01-01' + i * interval '7 hours' AS at, chr(97 + i % 5 % 3) AS shop,
               ARRAY[0, i / 7 % 2] AS size, true AS unused, i % 4 / 8.0 AS exposure) s;
CREATE TABLE models AS
    SELECT bonsai_train('sales', 'y',
                        '{"offset": "exposure", "n_estimators": 15, "max_depth": 4}') m,
           bonsai_train_query('SELECT at, y, shop FROM sales', 'shop',
                              '{"n_estimators": 6, "validation": 0.2, "early_stopping_rounds": 0,
                                "metric": "error"}') classes;

-- One line a source column, then the offset and the bias.
SELECT class, feature, value, sign(contribution)
FROM models, bonsai_explain(m, '{"at": "2024-03-02 14:00", "shop": "a", "size": [0, 1],
                                 "exposure": 0.25}');
SET DateStyle = ISO;
SELECT feature, value FROM models, (TABLE sales LIMIT 1) s, bonsai_explain(m, s);
SELECT feature, value FROM models, bonsai_explain(m, ARRAY[1.7e9, NULL, NULL, 0.5, 1, 0]);
SELECT count(*) AS without_offset FROM models, bonsai_explain(m, '{}');

SELECT max(abs(total - (bonsai_predict_raw(m, s))[1])) < 1e-12 AS sums_to_raw
FROM models, (TABLE sales LIMIT 100) s,
     LATERAL (SELECT sum(contribution) total FROM bonsai_explain(m, s)) e;
SELECT class, count(*),
       abs(sum(contribution) -
           min((bonsai_predict_raw(classes, s))[ascii(class) - 96])) < 1e-12 AS sums
FROM models, (TABLE sales LIMIT 1) s, bonsai_explain(classes, s) GROUP BY 1 ORDER BY 1;

SELECT feature, splits = (SELECT count(*) FROM bonsai_trees(m) t WHERE t.feature = i.feature)
       AS counted,
       gain = (SELECT coalesce(sum(gain), 0) FROM bonsai_trees(m) t WHERE t.feature
           = i.feature) AS summed,
       gain > 0 AS used
FROM models, bonsai_importance(m) i;

SELECT count(*), bool_and(training < before) AS falls, count(validation) AS judged, training_metric
FROM (SELECT h.*, lag(training) OVER (ORDER BY round) AS before FROM models, bonsai_history(m) h) s
GROUP BY training_metric;
SELECT training_metric, validation_metric,
       validation = (bonsai_describe(classes) #>> '{validation,score}')::float8 AS ends_at_score
FROM models, bonsai_history(classes) ORDER BY round DESC LIMIT 1;

-- The nodes are enough to score a row in SQL.
CREATE TABLE nodes AS SELECT t.* FROM models, bonsai_trees(m) t;
WITH RECURSIVE walk AS (
    SELECT at, shop, size, tree, node FROM (TABLE sales LIMIT 50) s, nodes WHERE depth = 0
    UNION ALL
    SELECT at, shop, size, tree,
           CASE WHEN CASE feature
               WHEN 'shop' THEN shop = ANY (left_categories)
               WHEN 'size' THEN size[part::int] <= threshold
               ELSE date_part(CASE part WHEN 'weekday' THEN 'isodow'
                                        ELSE coalesce(part, 'epoch') END, at) <= threshold END
           THEN left_node ELSE right_node END
    FROM walk JOIN nodes USING (tree, node) WHERE value IS NULL)
SELECT count(*), stddev(base_score) < 1e-12 AS same_base_score FROM (
    SELECT bonsai_predict((SELECT m FROM models), ROW(at, shop, size, true, 0)) - sum(value)
        AS base_score
    FROM walk JOIN nodes USING (tree, node) GROUP BY at, shop, size) scored;

DROP SCHEMA explained CASCADE;
