-- What is beyond a stated limit is refused early, with the figure needed and the figure allowed.
SET client_min_messages = error;
CREATE SCHEMA train_limits;
SET search_path = train_limits, public;

-- Row 2000 cannot be read, so each refusal comes before the scan gets that far.
CREATE FUNCTION refusal(options text, feature text DEFAULT 'i', label text DEFAULT 'i')
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    PERFORM bonsai_train_query(format('SELECT %s AS x, %s AS y FROM generate_series(1, 2000) AS i
                                       WHERE 1 / (2000 - i) >= 0', feature, label), 'y', options);
    RETURN 'trained';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN concat_ws(' ', SQLSTATE, SQLERRM, nullif(detail, ''));
END
$$;
\pset format unaligned
\pset tuples_only on

-- At the limits, the scan goes ahead.
SELECT refusal('{"n_estimators": 100000, "max_depth": 64, "max_leaves": 4096, "max_bin": 4096}',
               label => '(i % 1000)::text');

SELECT refusal('{"n_estimators": 100001}');
SELECT refusal('{"max_depth": 65}');
SELECT refusal('{"max_leaves": 4097}');
SELECT refusal('{"max_bin": 4097}');
SELECT refusal('{"shards": 65}');
SELECT refusal('{"max_depth": 13, "grower": "oblivious"}') ~ '^54000 .*12' AS oblivious;
SELECT refusal('{}', feature => 'array_fill(i, ARRAY[16385])');
SELECT refusal('{}', label => 'i::text');
SELECT refusal(json_build_object('classes', array_agg(i))::text) FROM generate_series(1, 1001) AS i;
SELECT refusal(json_build_object('class_weight', json_object_agg(i, 1))::text)
FROM generate_series(1, 1001) AS i;
SELECT refusal(json_build_object('interactions', array_fill('x'::text, ARRAY[65, 1]))::text);
SELECT refusal(json_build_object('device_ids', array_fill(0, ARRAY[65]))::text);
SELECT refusal('{"features": ' || repeat('[', 8) || repeat(']', 8) || '}');
SELECT refusal('{"interaction_constraints": "' || repeat('[', 500) || repeat(']', 500) || '"}');
SELECT refusal(repeat('[', 1000000));
SELECT refusal('{"exclude": [' || repeat('null,', 1000000) || 'null]}');

DROP SCHEMA train_limits CASCADE;
