-- Random models, other sources of t's rows, and a grammar of queries over them.
CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql
RETURN choices[1 + floor(random() * cardinality(choices))];

INSERT INTO models
SELECT 'random' || i,
       bonsai_train('t', label, options::jsonb || jsonb_build_object(
           'grower', pick('depthwise', 'oblivious', 'leafwise'), 'max_depth', pick('2', '3', '5')::int,
           'n_estimators', pick('12', '25')::int))
FROM (VALUES (1, 'y', '{"features": ["a", "b"], "objective": "poisson"}'),
             (2, 'store', '{"features": ["a", "b"], "objective": "multiclass"}'),
             (3, 'y', '{"features": ["a", "city"], "offset": "price", "weight": "store"}'),
             (4, 'high', '{"features": ["at", "city", "b", "a"]}'),
             (5, 'tier', '{"features": ["price", "y", "city"]}'),
             (6, 'y', '{"features": ["a", "price", "tier"], "categorical": ["a"]}'))
     AS v (i, label, options);
SELECT bonsai_save('batch_random', m) FROM pair \g /dev/null

CREATE TABLE parts (LIKE t) PARTITION BY RANGE (id);
CREATE TABLE part1 PARTITION OF parts FOR VALUES FROM (0) TO (500);
CREATE TABLE part2 AS
    SELECT high, y, divisor, 0 AS gone, amount, at, tier, city, price, b, a, store, id FROM t LIMIT 0;
ALTER TABLE part2 DROP gone;
ALTER TABLE parts ATTACH PARTITION part2 FOR VALUES FROM (500) TO (1190);
CREATE TABLE part3 PARTITION OF parts DEFAULT;
INSERT INTO parts TABLE t;
CREATE INDEX ON parts (id);

CREATE TABLE altered AS SELECT 'gone' AS gone, * FROM t WHERE id <= 400;
ALTER TABLE altered DROP gone, DROP a, ADD a real DEFAULT 3, ADD note text,
                    ALTER note SET STORAGE EXTERNAL;
INSERT INTO altered (id, store, a, b, price, city, tier, at, amount, divisor, y, high, note)
SELECT *, repeat('x', CASE WHEN id % 50 = 0 THEN 3000 END) FROM t WHERE id > 400;

CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM t WHERE id > 3;
CREATE VIEW joined AS
    SELECT id, store, a, b, price, s.city, tier, at, amount, divisor, y, high
    FROM t LEFT JOIN stores AS s USING (store);
CREATE VIEW computed AS
    SELECT id, store, amount AS a, b + 9 / divisor AS b, round(price) AS price, lower(city) AS city,
           tier, at + interval '1 day' AS at, amount, divisor, y, high
    FROM t;
ANALYZE models, parts, altered;

-- A choice that is listed twice is twice as likely.
CREATE TABLE grammar (symbol text, choices text[]);
INSERT INTO grammar VALUES
('settings', ARRAY['', '', 'enable_hashjoin=off', 'enable_nestloop=off', 'enable_material=off',
    'enable_seqscan=off', 'enable_seqscan=off,enable_indexscan=off', 'enable_hashagg=off',
    'enable_hashjoin=off,enable_nestloop=off', 'work_mem=64kB', 'enable_partitionwise_aggregate=on']),
('statement', ARRAY[
    'SELECT r.id, <extra>, <score> FROM <from> WHERE <filter>',
    'SELECT <score>, <extra>, <score> FROM <from> WHERE <filter> AND <filter> <tail>',
    'SELECT r.id, <extra> FROM <from> WHERE <filter> AND <number> > 0.4 <tail>',
    'SELECT r.id, <number> AS p FROM <from> WHERE <filter> ORDER BY p DESC, 1 LIMIT 20',
    'SELECT sum(<number>), count(<score>) FILTER (WHERE <filter>) FROM <from>',
    'SELECT r.store, avg(<number>) FROM <from> WHERE <filter> GROUP BY 1 HAVING min(<number>) > -99',
    'SELECT r.high, percentile_disc(0.3) WITHIN GROUP (ORDER BY <number>) FROM <from> GROUP BY 1',
    'SELECT r.tier, r.high, max(<number>) FROM <from> GROUP BY ROLLUP (1, 2)',
    'SELECT bonsai_evaluate(<model>, <named row>) FROM <from> WHERE <filter>',
    'SELECT r.store, bonsai_evaluate(<model>, <named row>), sum(<number>) FROM <from> GROUP BY 1',
    'SELECT i, (SELECT max(<number>) FROM <from> WHERE r.store <> i) FROM generate_series(1, 2) AS i',
    'SELECT i, p FROM generate_series(300, 301) AS i,
            LATERAL (SELECT <score> AS p FROM <from> WHERE r.id > i LIMIT i) AS s',
    'SELECT r.id, rank() OVER (ORDER BY <number>), unnest(bonsai_predict_raw(<model>, <row>)) FROM <from>',
    'INSERT INTO stores SELECT r.id, <score>::text FROM <from> WHERE <filter> RETURNING *',
    'UPDATE <table> AS r SET y = <number> FROM <models> WHERE <filter> RETURNING r.id, r.y']),
('tail', ARRAY['', '', 'LIMIT 650', 'LIMIT 850', 'ORDER BY r.id LIMIT 800', 'ORDER BY r.price, r.id',
    'ORDER BY r.price LIMIT 300 OFFSET 40']),
('from', ARRAY['<source> AS r, <models>', '<source> AS r, <models>', '<models>, <source> AS r <join>']),
('join', ARRAY['JOIN stores AS s ON s.store = r.store', 'LEFT JOIN stores AS s ON s.city = r.city',
    'RIGHT JOIN generate_series(1, 1250) AS g ON g = r.id', 'JOIN t AS other ON other.id = r.id + 1',
    'FULL JOIN (VALUES (1), (9)) AS v (n) ON n = r.store',
    'JOIN stores AS s ON s.store = r.store AND r.id / r.divisor <> s.store']),
('table', ARRAY['t', 't', 'parts', 'altered']),
('source', ARRAY['<table>', '<table>', '<table>', '<table>', 'barrier', 'joined', 'computed',
    '(SELECT * FROM <table> ORDER BY price, id)', '(SELECT * FROM <table> OFFSET 5)',
    '(SELECT DISTINCT ON (id / 3, tier) * FROM <table> ORDER BY id / 3, tier, id)',
    '(SELECT * FROM t WHERE id < 500 UNION ALL SELECT * FROM parts WHERE id > 450)']),
('models', ARRAY['pair AS k', 'pair AS k', 'value AS k',
    '(SELECT m FROM models WHERE name = ''random<digit>'') AS k',
    '(SELECT m FROM models WHERE name IN (''random<digit>'', ''pair'')) AS k']),
('digit', ARRAY['1', '2', '3', '4', '5', '6']),
('model', ARRAY['k.m', 'k.m', 'k.m', 'k.m', '(TABLE pair)', 'bonsai_model(''batch_random'')',
    'CASE WHEN r.id % 300 < 200 THEN k.m WHEN r.id % 2 = 0 THEN (TABLE pair) END']),
('named row', ARRAY['r', 'r', 'r', 'r', 'r', 'r', 'to_jsonb(r)', 'to_json(r)::text']),
('row', ARRAY['<named row>', '<named row>', '<named row>', '<named row>', '<named row>',
    'ROW(r.a, r.b)', 'ROW(r.amount, r.b)', 'ARRAY[r.price, 99 / r.divisor]::float8[]',
    'jsonb_build_object(''a'', r.a, ''b'', r.b, ''city'', r.city)',
    'CASE WHEN r.store > 0 THEN to_jsonb(r) END']),
('number', ARRAY['bonsai_predict(<model>, <row>)', 'bonsai_predict(<model>, <row>)',
    '(bonsai_predict_raw(<model>, <row>))[1]',
    'CASE WHEN <filter> THEN bonsai_predict(<model>, <row>) END']),
('score', ARRAY['<number>', '<number>', '<number>', '<number>', 'bonsai_predict_raw(<model>, <row>)',
    'bonsai_predict_class(<model>, <row>)', 'bonsai_predict_proba(<model>, <row>)']),
('extra', ARRAY['1', 'r.city', 'r', 'nextval(''effects'')', 'nextval(''effects'')', '1 / (r.id - 1100)']),
('filter', ARRAY['true', 'true', 'r.id > 100', 'r.store IN (1, 2, 3, 4)', 'r.id % 100 <> 0',
    'r.id + 0 NOT IN (700, 900)', 'r.city IS NOT NULL', 'r.price > (SELECT min(price) FROM t)',
    'r.at < now() - interval ''1 day''', 'r.amount::int > 0', 'nextval(''effects'') % 9 > 0',
    'r.store IN (SELECT store FROM stores)', 'r.id % 97 = 0']);

CREATE FUNCTION expand(sentence text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    found_symbol text;
BEGIN
    LOOP
        found_symbol := substring(sentence FROM '<([a-z ]+)>');
        EXIT WHEN found_symbol IS NULL;
        sentence := regexp_replace(sentence, '<[a-z ]+>',
            (SELECT pick(VARIADIC choices) FROM grammar WHERE symbol = found_symbol));
    END LOOP;
    RETURN sentence;
END
$$;

-- The exception undoes the settings.
CREATE FUNCTION compare_under(settings text, query text, OUT same boolean, OUT path text,
                              OUT error text, OUT effects bigint)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config(split_part(s, '=', 1), split_part(s, '=', 2), true)
    FROM string_to_table(settings, ',') AS s;
    SELECT * INTO same, path, error, effects FROM compare(query);
    RAISE SQLSTATE 'BN000';
EXCEPTION WHEN SQLSTATE 'BN000' THEN
    RETURN;
END
$$;
