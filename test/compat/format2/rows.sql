-- The rows that the kept models of format 2 score. Like ../rows.sql, these must never change.
CREATE VIEW later_rows AS
SELECT id, small, word, many, code, (hashint4(id) % 1000) / 100.0::float8 AS a,
       (hashint4(-id) % 1000) / 100.0::float8 AS b, 1 + id % 4 / 2.0::float8 AS years,
       1700000000123456789 + id % 7 AS nanoseconds,
       jsonb_strip_nulls(jsonb_build_object(
           'size', nullif(small, 3), 'device', jsonb_build_object('os', word), 'seen', day,
           'tags', jsonb_build_array('t' || code, 't' || id % 9 + 4),
           'scores', to_jsonb((ARRAY[1, 2, 3, 5, 8])[1:1 + id % 5]))) AS document,
       format('%s, Größe %s: 東京 %s order %s', (ARRAY['Very late', 'Quite good', 'Not good', 'Broken'])[1 + code],
              small, word, id) AS body,
       format('ka%s kb%s kc%s kd%s ke%s', id % 11, id % 13, id % 17, id % 19, id % 23) AS keywords,
       hashtext(many) % 50 + (hashint4(id) % 1000) / 100.0::float8 AS price,
       to_tsvector('simple', format('w%s v%s', small, code)) AS lexemes,
       ARRAY['s' || small, 's' || code + 7] AS labels, int4range(small, small + 1 + code) AS span,
       point(small, code) AS place, (small * 1000.5 + id)::text AS number_text,
       (day + id)::text AS date_text, mood,
       k % 3 AS k1, k / 3 % 3 AS k2, k / 9 % 3 AS k3, k / 27 % 3 AS k4, k / 81 % 3 AS k5, k / 243 % 3 AS k6,
       nullif(k / 729 % 3, 0) AS k7, 'k' || k / 2187 % 3 AS k8, 'k' || k / 6561 % 3 AS k9
FROM compat_rows, abs(hashint4(id % 100)) AS k;
