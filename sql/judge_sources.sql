-- The functions that read a relation: thresholds, drift and the report.
SET client_min_messages = warning;
CREATE SCHEMA judge_sources;
SET search_path = judge_sources, public;

CREATE TABLE t AS
SELECT i, a, nullif(i % 4, 3) AS level, nullif('c' || i % 5, 'c0') AS colour,
       CASE WHEN i % 10 = 0 THEN 'once' || i ELSE 's' || i % 40 END AS shop,
       (1 + i % 3)::float8 AS w, 0.1::float8 * (i % 2) AS o,
       CASE WHEN i % 50 > 0 THEN a + i % 4 / 8.0 + (i * 7919 % 997) / 997.0 > 1.4 END AS y
FROM generate_series(1, 2000) i, LATERAL (SELECT (i * 37 % 101) / 101.0::float8 AS a) v;
CREATE TABLE m AS
SELECT bonsai_train('t', 'y', '{"n_estimators": 20, "exclude": ["i"], "weight": "w",
                                "offset": "o"}') AS model;

-- Each row of thresholds is what comparing bonsai_predict with its threshold gives.
CREATE TABLE thresholds AS SELECT r.* FROM m, bonsai_thresholds(model, 't') r;
WITH s AS MATERIALIZED (SELECT w, y, bonsai_predict(model, t) AS p FROM m, t WHERE y IS NOT NULL)
SELECT bool_and((true_positives, false_positives, false_negatives, true_negatives)
                = (tp, fp, fn, tn)) AS counts,
       max(greatest(abs("precision" - tp / (tp + fp)), abs(recall - tp / (tp + fn)),
                    abs(false_positive_rate - fp / (fp + tn)), abs(f1 - 2 * tp / (2 * tp + fp + fn)),
                    abs(lift - tp / (tp + fp) / ((tp + fn) / total)),
                    abs(flagged - (tp + fp) / total))) < 1e-12 AS rates,
       count(*) BETWEEN 100 AND 500 AND count(*) = count(DISTINCT threshold) AS sized,
       bool_or(threshold = 0.5) AS has_half, min(threshold)
FROM thresholds,
     LATERAL (SELECT sum(w * (y AND p >= threshold)::int) AS tp, sum(w) AS total,
                     sum(w * (NOT y AND p >= threshold)::int) AS fp,
                     sum(w * (y AND p < threshold)::int) AS fn,
                     sum(w * (NOT y AND p < threshold)::int) AS tn FROM s) c;
CREATE VIEW nothing AS SELECT * FROM t WHERE false;
CREATE VIEW negatives AS SELECT * FROM t WHERE NOT y;
SELECT count(*) FROM m, bonsai_thresholds(model, 'nothing');
SELECT DISTINCT "precision", recall, lift FROM m, bonsai_thresholds(model, 'negatives');

-- The training rows have not drifted. Their unseen shops are those that occur once.
CREATE VIEW trained AS SELECT a, level, colour, shop FROM t WHERE y IS NOT NULL;
SELECT feature, round(psi::numeric, 9) AS psi, round(null_rate_trained::numeric, 4) AS trained,
       round(null_rate_now::numeric, 4) AS now, round(unseen_rate::numeric, 4) AS unseen
FROM m, bonsai_drift(model, 'trained') ORDER BY feature;
SELECT round(avg((shop LIKE 'once%')::int), 4) AS once FROM trained;

-- A column of few values has a bin for each, so its index can be worked out from the values.
CREATE VIEW later AS
SELECT a, CASE WHEN i % 3 > 0 THEN least(i % 7, 2) END AS level,
       CASE WHEN i % 8 = 0 THEN 'new' ELSE colour END AS colour, shop FROM t;
WITH cells AS (
    SELECT side, key, value, count(*) / sum(count(*)) OVER (PARTITION BY side, key) AS share
    FROM (SELECT 0, to_jsonb(trained) FROM trained UNION ALL SELECT 1, to_jsonb(later) FROM later)
         r(side, json), jsonb_each(json)
    WHERE key IN ('level', 'colour') GROUP BY side, key, value),
shares AS (
    SELECT key, greatest(sum(share) FILTER (WHERE side = 0), 1e-4) AS before,
           greatest(sum(share) FILTER (WHERE side = 1), 1e-4) AS after
    FROM cells GROUP BY key, value)
SELECT feature, round(psi::numeric, 6) AS psi,
       (SELECT round(sum((after - before) * ln(after / before)), 6) FROM shares
        WHERE key = feature) AS expected,
       round(null_rate_now::numeric, 4) AS now, unseen_rate
FROM m, bonsai_drift(model, 'later') LIMIT 2;
SELECT feature, psi, null_rate_now, unseen_rate FROM m, bonsai_drift(model, 'nothing');

-- The report's sections follow what it is given.
CREATE FUNCTION headings(page text) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(h[1], '; ') FROM regexp_matches(page, '<h2>(.*?)</h2>', 'g') h);
SELECT source, headings(page), page LIKE '%ROC curve%' AS roc, page LIKE '%Calibration%' AS judged
FROM m, unnest('{NULL,t,negatives,nothing}'::regclass[]) source, bonsai_report(model, source) page;
SELECT bonsai_report(NULL) IS NULL;

-- Only what the caller may read is read.
CREATE ROLE regress_judge;
GRANT USAGE ON SCHEMA judge_sources TO regress_judge;
GRANT SELECT ON m TO regress_judge;
GRANT SELECT (a, level, colour, shop) ON t TO regress_judge;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY without_colour ON t USING (colour IS NULL);
SET ROLE regress_judge;
SELECT null_rate_now FROM m, bonsai_drift(model, 't') WHERE feature = 'colour';
SELECT * FROM m, bonsai_thresholds(model, 't');
SELECT bonsai_report(model, 't') FROM m;
SELECT * FROM m, bonsai_drift(model, 'later');
RESET ROLE;

-- Names that need quoting, in a temporary table.
CREATE TEMP TABLE "odd ""name""" AS SELECT a AS "Größe, [km]", y AS "order" FROM t;
SELECT feature, null_rate_now, (SELECT count(*) > 0 FROM bonsai_thresholds(model, '"odd ""name"""'))
FROM bonsai_train('"odd ""name"""', 'order', '{"n_estimators": 2}') model,
     bonsai_drift(model, '"odd ""name"""');

-- Mistakes.
SELECT * FROM m, bonsai_thresholds(model, 'trained');
SELECT * FROM m, bonsai_drift(model, 'm');
SELECT * FROM bonsai_thresholds(bonsai_train('trained', 'a', '{"n_estimators": 1}'), 'trained');

-- The report names a common member of a set, and none that few rows have.
CREATE TABLE mail AS
SELECT ARRAY['u' || i % 250 || '@example.com', 'team' || i / 250 % 2] AS tags, 9 * (i % 250 = 7)::int + i / 250 % 2 AS y
FROM generate_series(1, 1500) i;
SELECT page LIKE '%team%' AS names_teams, page LIKE '%@example%' AS names_people,
       EXISTS (SELECT FROM bonsai_importance_parts(model) WHERE part LIKE '%u7@%' AND gain > 0) AS uses_them
FROM bonsai_train('mail', 'y', '{"n_estimators": 10, "min_samples_leaf": 1, "split": "random"}') model,
     bonsai_report(model) page;

DROP SCHEMA judge_sources CASCADE;
DROP ROLE regress_judge;
