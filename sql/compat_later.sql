-- Models as a later release might write them, put together from docs/model-format.md.
SET client_min_messages = error;
CREATE SCHEMA later;
SET search_path = later, public;

-- One tree, which gives 10 if x <= 1 and otherwise 20.
CREATE TABLE sections (tag int, name text, hex text);
INSERT INTO sections VALUES
    (1, 'task', '00 0100000000 0279 000000000000 0000 02 01 0100000000 00'),
    (2, 'columns', '01 0278 00 00 00 01 00'),
    (3, 'dictionaries', '00'),
    (4, 'features', '01 00 00 00'),
    (5, 'trees', '01 00 03 a902000000803f01 a0010a a00114'),
    (6, 'history', '00 01 01 096672616374696f6e 00 00 01 0100000000');

-- A case sets a byte of one section to 127, or adds a section with tag 63. SQL has no XXH3, so
-- the hashes were computed with the xxHash library.
CREATE TABLE cases (name text, format int, changed_tag int, changed_byte int, added int, hash text);
INSERT INTO cases VALUES
    ('plain', 2, NULL, NULL, NULL, '58ba2e88a49ccf324a796934c1b86cea'),
    ('optional section', 2, NULL, NULL, 127, '045e86d367e4d5e168bacfccc72aa1ed'),
    ('required section', 2, NULL, NULL, 126, '9bc1ff7e27a18d5ff2f15ab6069fc1c6'),
    ('objective', 2, 1, 0, NULL, 'f91bd1d5a64f503872535efdd8c6acb6'),
    ('column kind', 2, 2, 3, NULL, '280994d27d4f3f320db8b3fe8333880d'),
    ('operator', 2, 4, 1, NULL, '1facf45dcfa901714eff627a66c32467'),
    ('metric', 2, 6, 12, NULL, 'c522a9cbdc33297ee7b32067aef6a6f6'),
    ('format 1', 1, NULL, NULL, NULL, '1b15cc8588a701580aead842777f2de9'),
    ('objective in format 1', 1, 1, 0, NULL, 'd1c8ada7e1f8577b96842e110218850a');

CREATE FUNCTION little_endian(value int, width int) RETURNS bytea
RETURN set_byte(decode(repeat('00', width), 'hex'), 0, value);

CREATE FUNCTION tagged(tag_and_bit int, content bytea) RETURNS bytea
RETURN little_endian(tag_and_bit, 1) || little_endian(length(content), 4) || content;

CREATE FUNCTION model(wanted text) RETURNS bytea
RETURN (SELECT 'BONSAI' || little_endian(format, 2) || little_endian(32 + length(body), 8)
               || decode(hash, 'hex') || body
        FROM cases, LATERAL (
            SELECT string_agg(CASE format WHEN 1 THEN content ELSE tagged(2 * tag, content) END,
                              '' ORDER BY tag) || coalesce(tagged(added, 'new'), '')
            FROM sections, decode(hex, 'hex') AS plain, LATERAL (
                SELECT CASE tag WHEN changed_tag THEN set_byte(plain, changed_byte, 127)
                                ELSE plain END) AS c (content)) AS b (body)
        WHERE name = wanted);

CREATE TABLE t AS SELECT x::float8, 12.0::float8 * x AS y FROM generate_series(1, 2) AS x;

-- An optional section is skipped, and each model tells its own format.
SELECT name, bonsai_describe(model(name)) -> 'format' AS format,
       (SELECT array_agg(bonsai_predict(model(name), t) ORDER BY x) FROM t) AS predictions
FROM unnest(ARRAY['format 1', 'plain', 'optional section']) AS name;

-- It may speak of the old label or trees, so a model that is made from this one does not have it.
SELECT bonsai_with_label(model('optional section'), 'y') = model('format 1') AS relabelled,
       bonsai_continue(model('optional section'), 't', '{"n_estimators": 1}')
       = bonsai_continue(model('format 1'), 't', '{"n_estimators": 1}') AS continued;

-- Anything else that is unknown is refused, but not as damage.
SELECT bonsai_describe(model('required section'));
\echo :SQLSTATE
SELECT bonsai_describe(model('objective'));
\echo :SQLSTATE
SELECT bonsai_describe(model('metric'));
\echo :SQLSTATE
SELECT bonsai_describe(model('column kind'));
\echo :SQLSTATE
SELECT bonsai_describe(model('operator'));
\echo :SQLSTATE

-- No release writes these.
SELECT bonsai_describe(model('objective in format 1'));
\echo :SQLSTATE
SELECT bonsai_describe(set_byte(model('format 1'), 6, 2));
\echo :SQLSTATE
SELECT bonsai_describe(substr(model('optional section'), 1, length(model('plain'))));
\echo :SQLSTATE

DROP SCHEMA later CASCADE;
