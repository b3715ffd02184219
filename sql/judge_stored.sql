-- Models that keep a diagnosis, and only the keys of categories.
SET client_min_messages = warning;
CREATE SCHEMA judge_stored;
SET search_path = judge_stored, public;

-- Put together from docs/model-format.md. The label is y and the weight w. Beside the number x there
-- are three columns of the categories a and b, whose texts the model does not have:
--   keyed has their keys in its dictionary;
--   profiled has them in its profile alone;
--   partial too, but a quarter of its rows had other values.
-- The one split tests x in the first model, and keyed in the second.
CREATE TABLE sections (model int, tag_and_bit int, hex text);
INSERT INTO sections VALUES
    (NULL, 2, '00 0100000000 0279 0277 0000000000 0000 64 01 0100000000 00'),
    (NULL, 4, '04 0278 00000001 066b65796564 01000001 0970726f66696c6564 01000001
               087061727469616c 01000001
               01 0100000000 00 01 0000803f
                  0100000000 02 3f84d8441c0b5a57 1f4e961eb632c6e6 01 0000003f 0000003f 00000000
                  0100000000 02 3f84d8441c0b5a57 1f4e961eb632c6e6 01 0000003f 0000003f 00000000
                  0100000000 02 3f84d8441c0b5a57 1f4e961eb632c6e6 01 0000003f 0000803e 0000803e'),
    (NULL, 6, '03 02 01 3f84d8441c0b5a57 01 1f4e961eb632c6e6 00 00'),
    (NULL, 8, '04 000000 010100 010201 010302'),
    (1, 10, '01 00 03 a964000000803f01 a0320a a03214'),
    (2, 10, '01 00 03 2964010000803f01 a0320a a03214'),
    (NULL, 12, '00 01 01 096672616374696f6e 00 00 14 0100000040');
CREATE FUNCTION text_hex(words text) RETURNS text
RETURN coalesce(lpad(to_hex(length(words) + 1), 2, '0') || encode(words::bytea, 'hex'), '00');
INSERT INTO sections
    SELECT NULL, 15, '01 010000a040' || text_hex('<who>') || text_hex('when') || '03'
                     || string_agg(text_hex(words), '' ORDER BY ordinality)
    FROM unnest(ARRAY['copies', NULL, 'some rows are <copies>', NULL,
                      'leak', 'x', 'column "x" gives "y" away', 'Leave it <out>.',
                      'other', 'w', 'the weights are odd', NULL]) WITH ORDINALITY words;

CREATE FUNCTION little_endian(value int, width int) RETURNS bytea
RETURN set_byte(set_byte(decode(repeat('00', width), 'hex'), 0, value % 256), 1, value / 256);

-- SQL has no XXH3, so the hashes were computed with the xxHash library.
CREATE TABLE models AS
    SELECT id, 'BONSAI' || little_endian(2, 2) || little_endian(32 + length(body), 8) || hash || body
               AS m
    FROM (VALUES (1, '\xa8b895e33fb00ade85cbda147fba9411'::bytea),
                 (2, '\x52b95aef5db3afafa25eb8e026e017bc')) AS v (id, hash), LATERAL (
        SELECT string_agg(set_byte('\x00', 0, tag_and_bit) || little_endian(length(content), 4)
                          || content, '' ORDER BY tag_and_bit)
        FROM sections, decode(hex, 'hex') AS content WHERE coalesce(model, id) = id) AS b (body);
CREATE TABLE t AS
    SELECT i % 4 AS x, k AS keyed, k AS profiled, k AS partial, i AS y, 1 AS w
    FROM generate_series(1, 100) i, coalesce((ARRAY['a', 'a', 'b', 'c'])[i % 4 + 1]) k;

-- A quarter of these rows have the value c, which only partial may have seen.
SELECT feature, round(psi::numeric, 3) AS psi, unseen_rate FROM models, bonsai_drift(m, 't')
WHERE id = 1;
SELECT id, feature, left_categories FROM models, bonsai_trees(m) WHERE node = 0 ORDER BY id;

-- An export needs the texts only of a column that a tree tests.
SELECT bonsai_describe(back) -> 'features' AS features,
       bool_and(bonsai_predict(back, t) = bonsai_predict(m, t)) AS agrees
FROM models, bonsai_from_xgboost(bonsai_to_xgboost(m)) back, t WHERE id = 1 GROUP BY 1;
SELECT bonsai_to_xgboost(m) FROM models WHERE id = 2;

SELECT line FROM models, string_to_table(bonsai_report(m, 't'), E'\n') line
WHERE id = 2 AND line ~ 'Held-out|constant|held out|^<li( class="act")?><p>|individuals' \g (format=unaligned)

-- A finding goes with the column that it speaks of. The baseline stays with the stored score.
SELECT label, weight, jsonb_path_query_array(d, '$.findings[*].kind') AS kinds,
       d -> 'validation' = bonsai_describe(m) -> 'validation' AS same_validation
FROM models, (VALUES ('y', NULL), ('z', NULL), (NULL, '')) AS v (label, weight),
     bonsai_describe(bonsai_with_label(m, label, weight)) d
WHERE id = 1;

SET client_min_messages = error;
DROP SCHEMA judge_stored CASCADE;
