-- The rest of the product, on a model of jsonb, words and sets.
SET client_min_messages = warning;
CREATE SCHEMA score_documents;
SET search_path = score_documents, public;
SET DateStyle = ISO;
SELECT setseed(0.2);

CREATE TABLE tickets AS
SELECT id, age,
       CASE WHEN id % 17 > 0 THEN jsonb_build_object('device', jsonb_build_object('os', os),
                                                     'spend', spend) END AS attrs,
       CASE WHEN id % 13 > 0 THEN concat(filler, CASE WHEN refund THEN '. REFUND' END) END AS notes,
       to_tsvector('simple', filler) AS lexemes,
       ('{new,eu,b2b,trial}'::text[])[:id % 5] || CASE WHEN vip THEN '{<vip>}'::text[] END AS tags,
       CASE WHEN id % 30 > 0 THEN amount::text ELSE '?' END AS amount,
       daterange(date '2024-01-01' + id % 300, CASE WHEN id % 9 > 0 THEN date '2025-01-01' END) AS stay,
       point(age, id % 7) AS place,
       age / 40.0 + 2 * (os = 'ios')::int + spend / 50 + 3 * refund::int + 2 * vip::int
       + amount / 1000 + (id % 7 + id % 300 / 50) / 3.0 + random() / 2 AS y
FROM (SELECT id, floor(random() * 60)::int AS age, round(random() * 100) AS spend,
             (ARRAY['ios', 'android', 'web'])[1 + floor(random() * 3)] AS os,
             (SELECT string_agg('w' || floor(200 ^ random()), ' ')
              FROM generate_series(id, id + id % 11)) AS filler,
             random() < 0.2 AS refund, random() < 0.3 AS vip, round(random() * 2e5) / 100 AS amount
      FROM generate_series(1, 2000) id) s;
ALTER TABLE tickets ADD PRIMARY KEY (id);
ANALYZE tickets;
CREATE TABLE models AS
SELECT bonsai_train('tickets', 'y', '{"n_estimators": 60, "learning_rate": 0.3, "max_depth": 3}') AS m;
ANALYZE models;
SELECT bonsai_describe(m) -> 'feature_kinds' AS kinds, bonsai_describe(m) -> 'optional_features' AS optional
FROM models;

-- Every form of row gives the same, as do the values' texts, and blocks.
SET bonsai.batch_scoring = off;
CREATE TABLE scored AS SELECT t.*, bonsai_predict(m, t) AS wanted FROM models, tickets t;
RESET bonsai.batch_scoring;
SELECT corr(wanted, y) > 0.95 AS has_learnt,
       bool_and(bonsai_predict(m, s) = wanted) AS named,
       bool_and(bonsai_predict(m, to_jsonb(s)) = wanted) AS jsonb,
       bool_and(bonsai_predict(m, to_json(s)::text) = wanted) AS text,
       bool_and(bonsai_predict(m, ROW(age, attrs, notes, lexemes, tags, amount, stay, place)) = wanted)
           AS anonymous,
       bool_and(bonsai_predict(m, ROW(age, attrs::text, notes, lexemes::text, tags::text, amount,
                                      stay::text, place::text)) = wanted) AS as_texts
FROM models, scored s;
CREATE FUNCTION batched(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN plan ~ '"Batched Calls": [1-9]\d{3}';
END $$;
SELECT batched('SELECT bonsai_predict(m, s) FROM models, scored s');

-- A value of another shape, or one that does not parse, is missing.
SELECT key, value, bonsai_predict(m, to_jsonb(t) || jsonb_build_object(key, value))
                   = bonsai_predict(m, to_jsonb(t) || jsonb_build_object(key, NULL)) AS is_missing
FROM models, tickets t, (VALUES
    ('attrs', '7'::jsonb), ('attrs', '"{oops"'), ('attrs', '{"spend": "lots", "device": [1]}'),
    ('attrs', '{"spend": [1, 2], "device": {"os": 5}}'), ('notes', '{"a": "refund"}'),
    ('tags', '"{unclosed"'), ('amount', '"12 apples"'), ('amount', '[1]'), ('stay', '"soon"'),
    ('place', '"(1,"'), ('lexemes', '"''"')) AS odd (key, value)
WHERE id = 1;

-- A range's text follows DateStyle, and only ISO 8601 is read.
SET DateStyle = German;
SELECT bool_and(bonsai_predict(m, s) = wanted) AS named,
       bool_and(bonsai_predict(m, to_jsonb(s)) = wanted) AS jsonb
FROM models, scored s WHERE id = 1;
SET DateStyle = ISO;

-- A program for release 1.0 passes only the columns that it learnt from.
SELECT bool_and(bonsai_predict(m, r) = wanted) AS named,
       bool_and(bonsai_predict(m, ROW(age, notes, amount)) = wanted) AS anonymous
FROM models, (SELECT age, notes, amount FROM tickets) r,
     bonsai_predict(m, ROW(age, NULL::jsonb, notes, NULL::text, NULL::text, amount, NULL::text,
                           NULL::text)) wanted;
SELECT length(bonsai_to_xgboost(m)::text) > 0 AS exports FROM models;

-- Parts name the path, the member or the word, and add up to their columns.
SELECT feature, part FROM models, bonsai_importance_parts(m) ORDER BY gain DESC LIMIT 4;
SELECT bool_and(abs(whole.gain - p.gain) < 1e-6 * (1 + whole.gain) AND whole.splits = p.splits) AS add_up,
       count(*) AS columns
FROM models, bonsai_importance(m) whole,
     LATERAL (SELECT sum(gain) AS gain, sum(splits) AS splits FROM bonsai_importance_parts(m)
              WHERE feature = whole.feature) p;
SELECT bool_and(abs(whole.contribution - p.sum) < 1e-9) AS add_up, count(*) / 50 AS lines
FROM models, tickets t, bonsai_explain(m, t) whole,
     LATERAL (SELECT sum(contribution) FROM bonsai_explain_parts(m, t)
              WHERE feature IS NOT DISTINCT FROM whole.feature) p
WHERE id <= 50;
SELECT feature, part, value, sign(contribution)
FROM models, bonsai_explain_parts(m, '{"age": 30, "attrs": {"device": {"os": "web"}, "spend": 99},
    "notes": "A refund, w1", "lexemes": "w1", "tags": ["<vip>"], "amount": 1000, "place": "(30,3)",
    "stay": "[2024-06-01,)"}'::jsonb)
WHERE abs(contribution) > 0.6 AND part IS NOT NULL ORDER BY part;
SELECT DISTINCT feature, part FROM models, bonsai_trees(m)
WHERE part ~ 'device|vip|"refund"|\.x' ORDER BY 1, 2;

-- Drift has a line for each column, and sees a path move.
CREATE VIEW moved AS
SELECT age, jsonb_set(attrs, '{device,os}', '"ios"') AS attrs, notes, lexemes, tags, amount, stay, place
FROM tickets;
SELECT count(*) AS lines, array_agg(feature) FILTER (WHERE psi > 0.1) AS moved
FROM models, bonsai_drift(m, 'moved');
SELECT report ~ 'attrs\.device\.os' AS names_path, report ~ 'notes: &#34;refund&#34;' AS names_word,
       report ~ '&#60;vip&#62;' AND report !~ '<vip>' AS escapes
FROM models, bonsai_report(m, 'tickets') report;

-- Continuing keeps the parts.
SELECT bonsai_describe(more) -> 'parts' = bonsai_describe(m) -> 'parts' AS same_parts,
       (bonsai_evaluate(more, t) -> 'rmse')::float8 < (bonsai_evaluate(m, t) -> 'rmse')::float8 AS improves
FROM models, bonsai_continue(m, 'tickets', '{"n_estimators": 10}') more, tickets t GROUP BY m, more;

-- So does retraining, though the texts have become few and a path has come.
SELECT outcome FROM bonsai_retrain('documents', 'tickets', 'y', '{"n_estimators": 3}');
UPDATE tickets SET attrs = attrs || jsonb_build_object('new', y),
                   amount = (round(nullif(amount, '?')::numeric, -2) + 1)::text;
SELECT outcome FROM bonsai_retrain('documents', 'tickets', 'y', '{"n_estimators": 30}');
SELECT new -> 'parts' = old -> 'parts' AS same_parts, new -> 'feature_kinds' = old -> 'feature_kinds' AS same_kinds
FROM bonsai_describe(bonsai_model('documents', 1)) old, bonsai_describe(bonsai_model('documents', 2)) new;

-- A load that loses a path, or changes its unit, is refused.
CREATE TABLE backup AS TABLE tickets;
UPDATE tickets SET attrs = attrs - 'device';
SELECT outcome, reason FROM bonsai_retrain('documents', 'tickets', 'y', '{"n_estimators": 30}');
UPDATE tickets t SET attrs = jsonb_set(b.attrs, '{spend}', to_jsonb((b.attrs -> 'spend')::int * 100))
FROM backup b WHERE b.id = t.id;
SELECT outcome, reason FROM bonsai_retrain('documents', 'tickets', 'y', '{"n_estimators": 30}');

SELECT bonsai_drop('documents');
DROP SCHEMA score_documents CASCADE;
