-- The rows that the kept models score. Their predictions are kept by id, so these must never change.
CREATE TYPE mood AS ENUM ('calm', 'cross', 'größer');
CREATE VIEW compat_rows AS
SELECT i AS id, i % 2 = 0 AS flag, (i % 7)::smallint AS small, 20240131::bigint + i % 3 AS big,
       nullif(i % 11, 3)::real / 3::real AS single,
       CASE i % 13 WHEN 0 THEN 'NaN' WHEN 1 THEN 'Infinity' ELSE i % 13 / 7::float8 END AS double,
       (i % 5 * 0.11)::numeric(4, 2) AS exact, (i % 4)::numeric::money AS cash,
       i % 6 * interval '1 day 90 min' AS span, time '08:00' + i % 5 * interval '1 s' AS clock,
       CASE WHEN i > 600 THEN 'unseen' ELSE nullif('w' || i % 5, 'w4') END AS word,
       'm' || i % 41 + i / 601 * 20 AS many, (i % 3)::char(4) AS padded,
       (enum_range(NULL::mood))[i / 2 % 3 + 1] AS mood, md5((i % 4)::text)::uuid AS token,
       inet '10.0.0.0' + i % 3 AS address, i / 3 % 4 AS code, date '2023-12-01' + i * 5 % 90 AS day,
       timestamp '2024-01-01' + i * 7 % 200 * interval '5 h' AS moment,
       timestamptz '2024-01-01 00:00Z' + i * 11 % 150 * interval '7 h' AS instant,
       ARRAY[i % 3, nullif(i % 8, 0)]::float8[] AS pair, i % 3 / 4::float8 AS shift
FROM generate_series(1, 608) AS i;
