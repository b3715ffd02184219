-- The same promise as in compat.sql, for the files under test/compat/format2/.
SET client_min_messages = error;
SET DateStyle = ISO;
CREATE SCHEMA compat;
SET search_path = compat, public;

CREATE TABLE encoded (name text, model text);
\copy encoded FROM 'test/compat/format2/models.tsv'
CREATE TABLE models AS SELECT name, decode(model, 'base64') AS model FROM encoded;
\set ECHO none
\i test/compat/rows.sql
\i test/compat/format2/rows.sql
\i test/compat/format2/answers.sql
\set ECHO all
CREATE TABLE kept (LIKE answers);
\copy kept FROM 'test/compat/format2/predictions.tsv'

SELECT (SELECT md5(string_agg(model, '' ORDER BY name COLLATE "C")) FROM models) AS models,
       (SELECT md5(string_agg(kept::text, '' ORDER BY name COLLATE "C", id)) FROM kept) AS predictions;

SELECT name, bonsai_describe(model) ->> 'format' AS format, count(DISTINCT kept.raw) > 1 AS varies,
       count(*) AS rows, count(*) FILTER (WHERE answers IS DISTINCT FROM kept) AS changed,
       (SELECT string_agg(DISTINCT concat_ws(' ', feature, part), ', ') FROM bonsai_trees(model)
        WHERE feature IS NOT NULL) AS tests
FROM models JOIN kept USING (name) LEFT JOIN answers USING (name, id)
GROUP BY name, model ORDER BY name COLLATE "C" \g (format=unaligned)

DROP SCHEMA compat CASCADE;
