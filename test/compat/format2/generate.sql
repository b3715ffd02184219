-- Writes models.tsv and predictions.tsv into this folder, with a model for each thing that format 2
-- adds. Once the format has been released, they are never written again.
SET client_min_messages = error;
\ir ../rows.sql
\ir rows.sql

CREATE TABLE training AS SELECT * FROM later_rows WHERE id <= 600;
CREATE TABLE models AS
SELECT name, bonsai_train_query(format('SELECT %s, %s AS y FROM training', columns, label), 'y',
                                '{"n_estimators": 3, "max_depth": 3, "learning_rate": 0.7, "split": "random"}'::jsonb
                                || options::jsonb) AS model
FROM (VALUES
    ('jsonb numbers and categories', 'document', 'small * 1.5 + coalesce(ascii(right(word, 1)), 40)', '{}'),
    ('jsonb dates', 'document', $$extract(isodow FROM (document ->> 'seen')::date) * 1.5$$, '{}'),
    ('jsonb sets and lists', 'document', 'code * 1.5 + id % 5', '{}'),
    ('words', 'body', 'code * 1.5 + small', '{"text": "body"}'),
    ('words of many classes', 'body', 'code', '{"text": "body", "objective": "multiclass"}'),
    ('scores of words', 'keywords', '1.5 * (id % 11 + id % 13 + id % 17 + id % 19 + id % 23)', '{"text": "keywords"}'),
    ('tsvector', 'lexemes', 'code * 1.5 + small', '{}'),
    ('set', 'labels', 'code * 1.5 + small', '{}'),
    ('range', 'span', 'code * 1.5 + small', '{}'),
    ('point', 'place', 'code * 1.5 + small', '{}'),
    ('numbers as text', 'number_text', 'small * 1.5', '{}'),
    ('dates as text', 'date_text', 'extract(isodow FROM date_text::date) * 1.5', '{}'),
    ('ordered enum', 'mood', 'id / 2 % 3 * 1.5', '{"monotone": {"mood": 1}}'),
    ('origin', 'nanoseconds', 'id % 7 * 1.5', '{}'),
    ('vector leaves', 'a, small', '(a > 0)::int + small / 3',
     '{"objective": "multiclass", "multi_strategy": "multi_output_tree"}'),
    ('threshold', 'a, b', 'a + b / 2 + id % 5 > 6',
     '{"threshold": {"recall": 0.95}, "class_weight": "balanced", "calibrate": true}'),
    ('intervals', 'a, small', 'a + b * small / 5', '{"validation": 0.3}'),
    ('intervals with widths', 'a, small', 'a + b * small / 5', '{"intervals": true}'),
    ('exposure and intervals', 'a, years', 'round(years * (a + 10 + id % 3))', '{"exposure": "years", "intervals": true}'),
    ('survival', 'a, small, id % 4 > 0 AS ended', 'a + b / 4 + 13', '{"event": "ended", "validation": 0.3}'),
    ('sum', 'a, b', 'sign(a + b)', '{"effort": "best", "trials": 4, "objective": "regression"}'),
    ('difference', 'a, b', 'sign(a - b)', '{"effort": "best", "trials": 4, "objective": "regression"}'),
    ('product', 'a, b', 'a * b', '{"effort": "best", "trials": 4}'),
    ('ratio', 'a, b', 'atan(a / nullif(b, 0))', '{"effort": "best", "trials": 4}'),
    ('deviation', 'many, price', 'a', '{"effort": "best", "trials": 4}'),
    ('cross', 'word, many, mood', $$hashtext(concat(word, mood)) % 100 * 1.5$$, '{"effort": "best", "trials": 4}'),
    ('wide cross', 'k1, k2, k3, k4, k5, k6, k7, k8, k9', 'hashint4(id % 100) % 100 * 1.5', '{"effort": "best", "trials": 4}')
    ) AS v (name, columns, label, options);

\set xgboost `cat ../../fuzz/seeds/xgboost/binary_categories.json`
INSERT INTO models VALUES ('sentinel', bonsai_from_xgboost(:'xgboost', NULL, '{"missing": 0}'));

\ir answers.sql
\copy (SELECT name, translate(encode(model, 'base64'), E'\n', '') FROM models) TO 'models.tsv'
\copy (SELECT * FROM answers ORDER BY name, id) TO 'predictions.tsv'
