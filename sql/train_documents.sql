-- How training reads jsonb, words, sets and the like. sql/score_documents.sql has what follows.
SET client_min_messages = warning;
CREATE SCHEMA train_documents;
SET search_path = train_documents, public;
CREATE EXTENSION hstore SCHEMA train_documents;
SELECT setseed(0.19);

CREATE FUNCTION fit(query text, options jsonb DEFAULT '{}') RETURNS bytea
RETURN bonsai_train_query(query, 'y', '{"n_estimators": 12, "max_depth": 3, "learning_rate": 0.5,
                                        "split": "random"}' || options);
CREATE FUNCTION parts(model bytea) RETURNS text
RETURN (SELECT string_agg(format('%s: %s', p ->> 'part', p ->> 'kind'), '; ')
        FROM jsonb_array_elements(bonsai_describe(model) -> 'parts') p);
CREATE FUNCTION kinds(model bytea) RETURNS jsonb RETURN bonsai_describe(model) -> 'feature_kinds';

CREATE TYPE grade AS ENUM ('poor', 'fair', 'good', 'best');
CREATE TABLE plain AS
SELECT *, a / 100 + (c = 'ios')::int + 2 * vip::int - eu::int + coalesce(n, 9) / 4.0
          + extract(month FROM day) / 6 + random() AS y
FROM (SELECT i, round(random() * 30000)::float8 / 100 AS a, nullif(floor(random() * 60)::int, 7) AS n,
             (ARRAY['ios', 'web', 'Grün'])[1 + floor(random() * 3)] AS c,
             date '2023-01-01' + floor(random() * 700)::int AS day,
             random() < 0.3 AS vip, random() < 0.5 AS eu
      FROM generate_series(1, 1500) i) s;

-- Each shape gives the predictions of plain columns that were taken out of it by hand.
CREATE FUNCTION agrees(shaped text, by_hand text, OUT same boolean, OUT read_as text) AS $$
DECLARE
    model bytea := fit(format('SELECT %s, y FROM plain', shaped));
BEGIN
    read_as := coalesce(parts(model), kinds(model)::text);
    EXECUTE format('SELECT max(abs(bonsai_predict($1, s) - bonsai_predict($2, h))) < 1e-9
                    FROM (SELECT i, %s FROM plain) s JOIN (SELECT i, %s FROM plain) h USING (i)',
                   shaped, by_hand)
    INTO same USING model, fit(format('SELECT %s, y FROM plain', by_hand));
END $$ LANGUAGE plpgsql;
SELECT shape, (agrees(shaped, by_hand)).* FROM (VALUES
    ('jsonb', $$jsonb_build_object('a', a, 'in', jsonb_build_object('c', c, 'day', day, 'n', n),
                                   'vip', vip) AS d$$, 'a, c, day, n, vip'),
    ('json', $$json_build_object('n', n, 'a.b', a::text) AS d$$, 'a, n'),
    ('hstore', $$hstore(ARRAY['a', a::text, 'c', c, 'n', n::text]) AS d$$, 'a, c, n'),
    ('fixed list', 'jsonb_build_array(a, n) AS d', 'a, n'),
    ('text', 'a::text, c, to_char(day, ''YYYY-MM-DD'') AS day, coalesce(n::text, ''n/a'') AS n',
     'a, c, day, n'),
    ('set', $$array_remove(ARRAY[CASE WHEN vip THEN 'vip' END, CASE WHEN eu THEN 'eu' END], NULL)
              AS d$$, 'vip::int + eu::int AS count, vip, eu'),
    ('integers', 'array_remove(ARRAY[7 * vip::int, 8 * eu::int], 0) AS d',
     'vip::int + eu::int AS count, vip, eu'),
    ('tsvector', $$(repeat('vip ', vip::int) || repeat('eu', eu::int))::tsvector AS d$$,
     'vip::int + eu::int AS count, vip, eu'),
    ('range', 'numrange(-a::numeric, 0) AS d', 'a, -a AS lower'),
    ('point', 'point(a, day - date ''2023-01-01'') AS d', 'a, day - date ''2023-01-01'' AS days')
) AS shapes (shape, shaped, by_hand);

-- The paths that are found are those that SQL finds, and each has the values that SQL gives.
CREATE FUNCTION random_json(depth int) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    IF depth = 0 OR random() < 0.2 THEN
        RETURN (ARRAY['"x"', '"Grün"', '1', '2.5', '-7'])[1 + floor(random() * 5)];
    ELSIF random() < 0.25 THEN
        RETURN (SELECT jsonb_agg(random_json(depth - 1)) FROM generate_series(0, (random() * 2)::int));
    END IF;
    RETURN (SELECT jsonb_object_agg(key, random_json(depth - 1))
            FROM unnest(ARRAY['k', 'é.', 'long "key"']) key WHERE key = 'k' OR random() < 0.6);
END $$;
CREATE TABLE forest AS SELECT i, random_json(3) AS d, random() AS y FROM generate_series(1, 400) i;
CREATE TABLE by_sql AS
WITH RECURSIVE walk (i, path, place, value) AS (
    SELECT i, 'd', '{}'::bigint[], d FROM forest
    UNION ALL
    SELECT i, concat_ws('.', path, CASE WHEN key ~ '[."]' THEN quote_ident(key) ELSE key END),
           place || n, child
    FROM walk, LATERAL (
        SELECT *, 0 FROM jsonb_each(CASE jsonb_typeof(value) WHEN 'object' THEN value END)
        UNION ALL
        SELECT NULL, * FROM jsonb_array_elements(CASE jsonb_typeof(value) WHEN 'array' THEN value END)
                            WITH ORDINALITY) AS c (key, child, n))
SELECT i, path, array_agg(value #>> '{}' ORDER BY value #>> '{}') AS values
FROM walk WHERE jsonb_typeof(value) IN ('string', 'number') GROUP BY i, path;
CREATE TABLE by_bonsai AS
SELECT i, part AS path, ARRAY(SELECT unnest(string_to_array(value, ', ')) ORDER BY 1) AS values
FROM fit('SELECT d, y FROM forest') m, forest f, bonsai_explain_parts(m, f)
WHERE value NOT IN ('true', 'false');
SELECT count(DISTINCT path) > 30 AS many_paths, count(*) FILTER (WHERE s.values = b.values) = count(*) AS same
FROM by_sql s FULL JOIN by_bonsai b USING (i, path);

-- What a text is read as depends on its values, unless an option says.
CREATE TABLE texts AS
SELECT i, c AS few, 'city ' || i % 100 AS many, md5(i::text) AS token, 'customer ' || i AS name,
       lpad(n::text, 5, '0') AS zip, (i % 5)::text AS level,
       CASE i % 40 WHEN 0 THEN ' ' WHEN 1 THEN 'unknown' ELSE to_char(a * 100, 'FM$99,990.00') END AS price,
       to_char(day + i * interval '1 min', 'YYYY-MM-DD"T"HH24:MI:SSZ') AS seen,
       (SELECT string_agg('w' || floor(300 ^ random()), ' ') FROM generate_series(i, i + 7))
       || CASE WHEN vip THEN '. Refund!' ELSE '' END || ' secret' || i / 4 AS note, y
FROM plain;
CREATE TABLE text_model AS
SELECT fit('SELECT few, many, token, name, zip, level, price, seen, note, y FROM texts') AS m;
SELECT kinds(m) FROM text_model;
SELECT f ->> 'message' AS retyped
FROM text_model, jsonb_array_elements(bonsai_describe(m) -> 'findings') f WHERE f ->> 'kind' = 'retyped';
SELECT kinds(fit('SELECT many, price, note, y FROM texts',
                 '{"text": "many", "categorical": ["price", "note"]}'));
SELECT fit('SELECT note, y FROM texts', '{"text": "note", "categorical": "note"}');
SELECT fit('SELECT i, y FROM texts', '{"text": "i"}');

-- Four rows share each secret, which is too few for a model to keep it.
SELECT position('refund' IN m) > 0 AS keeps_refund, position('secret' IN m) > 0 AS keeps_secret
FROM text_model;

-- Neither the order of the rows nor the workers change a byte.
SELECT count(DISTINCT fit(query, options)) AS models
FROM unnest(ARRAY['SELECT d, note, t.y FROM forest JOIN texts t USING (i) ORDER BY i',
                  'SELECT d, note, t.y FROM forest JOIN texts t USING (i) ORDER BY token']) query,
     unnest(ARRAY['{"threads": 1}', '{"threads": 3, "scan_workers": 2}']::jsonb[]) options;

-- Ten kinds of ticket, each with many rare words of its own: no tree could test them all.
CREATE TABLE tickets AS
SELECT i, 'kind ' || i % 10 AS y,
       (SELECT string_agg(CASE WHEN random() < 0.4 THEN 'k' || (i + 0 * k) % 10 ELSE 'any' END
                          || 'w' || floor(random() * 80), ' ') FROM generate_series(1, 8) k) AS body,
       (SELECT string_agg(chr(20000 + CASE WHEN random() < 0.5 THEN (i + 0 * k) % 10 * 20 ELSE 200 END
                              + floor(random() * 20)::int), '') FROM generate_series(1, 8) k) AS chinese,
       'kind ' || floor(random() * 2) AS noise
FROM generate_series(1, 4000) i;
SELECT avg((bonsai_predict_class(words, t) = y)::int) > 0.9 AS words,
       avg((bonsai_predict_class(characters, t) = y)::int) > 0.9 AS characters
FROM fit('SELECT body, y FROM tickets WHERE i <= 3000') words,
     fit('SELECT chinese, y FROM tickets WHERE i <= 3000') characters, tickets t
WHERE i > 3000;

-- A score that had seen its row's label would fit chance, and mislead on new rows.
SELECT min(training) > 0.6 AS fits_little, max(validation) < 0.75 AS misleads_little
FROM bonsai_history(fit('SELECT body, noise AS y FROM tickets', '{"validation": 0.3, "learning_rate": 0.2}'));

-- Held-out rows decide no path and no word.
SELECT parts(m), position('hidden' IN m) > 0 AS keeps_hidden
FROM fit($$SELECT i % 2 = 0 AS held, y, jsonb_build_object('n', n, 'hidden', nullif(1 - i % 2, 0)) AS d,
                  note || repeat(' hidden', 1 - i % 2) AS note
           FROM plain JOIN texts USING (i, y)$$, '{"validation": {"column": "held"}}') m;

-- Options take paths, and a path covers those under it.
CREATE VIEW nested AS
SELECT jsonb_build_object('a', a, 'in', jsonb_build_object('c', c, 'n', n), 'vip', vip) AS "My Doc",
       (enum_range(NULL::grade))[1 + i % 4] AS grade, y - a / 50 + (ARRAY[0, 3, 2, 5])[1 + i % 4] AS y
FROM plain;
SELECT parts(fit('TABLE nested', '{"features": ["My Doc.in", "My Doc.vip"]}')),
       parts(fit('TABLE nested', '{"exclude": "My Doc.in.c"}'));
SELECT fit('TABLE nested', '{"features": "My Doc.In"}');
SELECT length(fit('TABLE nested', '{"exclude": "My Doc.gone"}')) > 0 AS trains;
SELECT fit('TABLE nested', '{"monotone": {"My Doc.in.c": 1}}');
SELECT fit('TABLE nested', '{"split": {"by": "My Doc.in.n"}}');

-- The label falls with a, and from fair to good. A constrained model does neither.
SELECT options, bool_and(score >= by_a) AS rises_with_a, bool_and(score >= by_grade) AS with_grade,
       max(score - by_grade) > 1 AS uses_grade
FROM unnest(ARRAY['{}', '{"monotone": {"My Doc.a": 1, "grade": 1}}']::jsonb[]) options,
     LATERAL (SELECT score, lag(score) OVER (PARTITION BY grade ORDER BY a) AS by_a,
                     lag(score) OVER (PARTITION BY a ORDER BY grade) AS by_grade
              FROM fit('TABLE nested', options) m, generate_series(0, 300, 20) a,
                   unnest(enum_range(NULL::grade)) grade,
                   bonsai_predict(m, ROW(jsonb_build_object('a', a, 'vip', true), grade)) score) s
GROUP BY options ORDER BY options;

-- Arrays of integers whose lengths vary only after the first rows are a set too.
CREATE TABLE late AS SELECT array_fill(n, ARRAY[1 + i / 1400]) AS d, y FROM plain WHERE n >= 0;
SELECT kinds(fit('TABLE late'));
SELECT fit('SELECT * FROM late WHERE random() < 2');

-- Keys that are data, huge texts and deep nesting are cut short or left out, with a notice.
CREATE TABLE hostile AS
SELECT jsonb_build_object('a', a, 'seen', (SELECT jsonb_object_agg('id' || i * 70 + k, 1)
                                           FROM generate_series(1, 70) k)) AS keys,
       jsonb_build_object('a', a, 'deep', (repeat('[{"k":', 200) || '1' || repeat('}]', 200))::jsonb) AS deep,
       CASE i WHEN 1 THEN repeat('long text ', 100000) ELSE note END AS long,
       CASE i WHEN 1 THEN repeat('[', 5000) || repeat(']', 5000) WHEN 2 THEN '"\u0000"'
              ELSE json_build_object('n', n)::text END::json AS odd,
       jsonb_build_object(token, 1) AS unshared, y
FROM plain JOIN texts USING (i, y);
SET client_min_messages = notice;
SELECT parts(bonsai_train('hostile', 'y', '{"n_estimators": 2, "device": "cpu", "split": "random"}'));
SET client_min_messages = warning;
SELECT (bonsai_last_run() -> 'peak_host_bytes')::int8 < 100e6 AS is_bounded;
SELECT fit('TABLE hostile', '{"features": ["keys", "unshared"]}');
SELECT fit('SELECT unshared, y FROM hostile');

DROP SCHEMA train_documents CASCADE;
