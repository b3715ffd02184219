-- Every kind of column is learnt at its full precision.
SET client_min_messages = error;
CREATE SCHEMA train_columns;
SET search_path = train_columns, public;
\set few '''{"n_estimators": 20, "learning_rate": 0.5, "min_samples_leaf": 1}'''

-- Trains on one feature, which decides the label, and counts the rows that come out wrong.
CREATE FUNCTION wrong(feature text, label text DEFAULT 'i % 2 = 0', options jsonb DEFAULT '{}',
                      row_count int DEFAULT 400)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    query text := format('SELECT %s AS x, %s AS y FROM generate_series(1, %s) AS i',
                         feature, label, row_count);
    model bytea := bonsai_train_query(query, 'y', '{"n_estimators": 20, "learning_rate": 0.5,
                                                    "min_samples_leaf": 1}' || options);
    wrong bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM (%s) AS r WHERE (bonsai_predict($1, r) > 0.5) <> y', query)
    INTO wrong USING model;
    RETURN wrong;
END
$$;

CREATE TYPE side AS ENUM ('left', 'right');
CREATE DOMAIN price AS numeric(4, 2) CHECK (VALUE > 0);
SELECT feature, wrong(feature) FROM unnest(ARRAY[
    'i % 2 = 0',
    '(i % 2)::smallint',
    '20240131 + i % 2',
    '9007199254740000 + i % 2',
    '(1 + i % 2 * 1.2e-7)::real',
    '1 + i % 2 * 2.3e-16::float8',
    '(0.10 + i % 2 * 0.20)::numeric(4, 2)',
    '(0.10 + i % 2 * 0.20)::price',
    '1234567.01 + i % 2 * 0.01',
    '(i % 2 * 0.01)::money',
    $$i % 2 * interval '1 ms'$$,
    $$time '12:00' + i % 2 * interval '1 s'$$,
    $$date '2024-01-31' + i % 2$$,
    $$timestamp '2024-01-31' + i % 2 * interval '1 s'$$,
    $$timestamptz '2024-01-31' + i % 2 * interval '1 s'$$,
    $$CASE i % 2 WHEN 0 THEN 'Infinity'::float8 ELSE 1e308 END$$,
    $$CASE i % 2 WHEN 0 THEN 0 END$$,
    $$CASE i % 2 WHEN 0 THEN 0 ELSE 'NaN'::float8 END$$,
    $$CASE i % 2 WHEN 0 THEN '' END$$,
    $$repeat('é', 600) || i % 2$$,
    '(i % 2)::char(5)',
    '(i % 2)::text::name',
    $$(ARRAY['left', 'right']::side[])[i % 2 + 1]$$,
    'md5((i % 2)::text)::uuid',
    $$inet '10.0.0.0' + i % 2$$,
    'ARRAY[i % 3, NULL, i % 2]',
    'ARRAY[i % 3, i % 2]::real[]',
    'CASE WHEN i > 390 OR i % 2 = 0 AND i > 1 THEN ARRAY[0.5, i % 2] END'
]) AS feature;

-- Calendar parts carry to instants that training never saw, in the model's time zone.
CREATE TABLE hours AS
SELECT t, extract(hour FROM t AT TIME ZONE 'Asia/Tokyo') < 12 AS y
FROM generate_series(timestamptz '2023-01-01 00:00Z', '2023-03-01 00:00Z', '1 hour') AS t;
SELECT bonsai_describe(model) -> 'timezone' AS timezone,
       (SELECT count(*) FROM (SELECT t + interval '9600 hours' AS t, y FROM hours) AS r
        WHERE (bonsai_predict(model, r) > 0.5) <> y) AS wrong
FROM bonsai_train('hours', 'y', :few::jsonb || '{"timezone": "asia/tokyo"}') AS model;

-- Under a monotone constraint there are no parts to break it with.
SELECT count(*) AS falls
FROM (SELECT bonsai_predict(model, r) < lag(bonsai_predict(model, r)) OVER (ORDER BY t) AS falls
      FROM bonsai_train('hours', 'y', :few::jsonb || '{"monotone": {"t": 1}}') AS model,
           hours AS r) AS steps
WHERE falls;

-- Categories at any cardinality, around the size of a byte and far above it.
SELECT categories,
       wrong(format($$'c' || i %% %s$$, categories), format('hashint4(i %% %s) > 0', categories),
             row_count => categories * 8) AS wrong
FROM unnest(ARRAY[255, 256, 257, 20000]) AS categories;

-- Numbers can be declared to be categories: one split then tells any set from the rest.
SELECT wrong('i % 10', options => '{"max_depth": 1, "n_estimators": 1, "categorical": "x"}') AS as_set,
       wrong('i % 10', options => '{"max_depth": 1, "n_estimators": 1}') > 0 AS as_number_errs;

-- Columns of nothing but NULL, and of types that cannot be used.
CREATE TABLE sparse AS
SELECT CASE i % 2 WHEN 0 THEN 0 END AS x, NULL::real AS no_number, NULL::text AS no_text,
       NULL::int[] AS no_array, circle(point(i, i), 1) AS place, ARRAY[now()] AS times, i % 2 = 0 AS y
FROM generate_series(1, 400) AS i;
SELECT bonsai_describe(model) -> 'features' AS features, bonsai_describe(model) -> 'rows' AS rows,
       bonsai_predict_class(model, '{}'::jsonb) AS all_missing
FROM bonsai_train('sparse', 'y', :few) AS model;

SELECT bonsai_train('sparse', 'y', '{"features": ["x", "place"]}');
SELECT bonsai_train('sparse', 'y', '{"features": "no_array"}');
SELECT bonsai_train('sparse', 'y', '{"features": ["x", "times"], "categorical": "times"}');
SELECT bonsai_train('sparse', 'y', '{"weight": "no_text"}');
SELECT bonsai_train('sparse', 'y', '{"monotone": {"no_text": 1}}');
SELECT bonsai_train('sparse', 'place');
SELECT wrong('array_fill(1.5, ARRAY[1 + i / 300])');
SELECT wrong('ARRAY[[1, 2], [3, i]]');
SELECT wrong('array_fill(i, ARRAY[20000])');

DROP SCHEMA train_columns CASCADE;
