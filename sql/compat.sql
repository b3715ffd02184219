-- Models that earlier releases wrote still open, and predict to the last bit what they did then.
-- If this fails, mend the code: the files under test/compat/format1/ must never change.
SET client_min_messages = error;
CREATE SCHEMA compat;
SET search_path = compat, public;

CREATE TABLE encoded (name text, model text);
\copy encoded FROM 'test/compat/format1/models.tsv'
CREATE TABLE models AS SELECT name, decode(model, 'base64') AS model FROM encoded;
\set ECHO none
\i test/compat/rows.sql
\i test/compat/answers.sql
\set ECHO all
CREATE TABLE kept (LIKE answers);
\copy kept FROM 'test/compat/format1/predictions.tsv'

SELECT (SELECT md5(string_agg(model, '' ORDER BY name COLLATE "C")) FROM models) AS models,
       (SELECT md5(string_agg(kept::text, '' ORDER BY name COLLATE "C", id)) FROM kept) AS predictions;

SELECT name, bonsai_describe(model) ->> 'format' AS format,
       bonsai_describe(model) ->> 'objective' AS objective, count(DISTINCT kept.raw) > 1 AS varies,
       count(*) AS rows, count(*) FILTER (WHERE answers IS DISTINCT FROM kept) AS changed
FROM models JOIN kept USING (name) LEFT JOIN answers USING (name, id)
GROUP BY name, model ORDER BY name COLLATE "C";

-- Each can still be explained.
SELECT count(*) AS models, bool_and(abs(explained - (SELECT sum(x) FROM unnest(raw) AS x)) < 1e-9) AS sums
FROM models JOIN kept USING (name) JOIN compat_rows AS r USING (id),
     LATERAL (SELECT sum(contribution) FROM bonsai_explain(model, r)) AS e (explained)
WHERE id = 600 AND name NOT IN ('xgboost', 'lightgbm');

DROP SCHEMA compat CASCADE;
