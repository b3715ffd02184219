-- Seeded tables with copies, entities, trends and seasons, each with the rows that come after it.

-- Uniform in (0, 1), and about normal.
CREATE FUNCTION u(seed bigint, item bigint, purpose int) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN ((hashint8extended(item * 1000 + purpose, seed) & 1048575) + 0.5)::float8 / 1048576;

CREATE FUNCTION z(seed bigint, item bigint, purpose int) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN sqrt(-2 * ln(u(seed, item, purpose))) * cos(2 * pi() * u(seed, item, purpose + 500));

CREATE TYPE recipe AS (
    seed int,
    rows int,
    is_binary boolean,
    signal float8,  -- the size of the effects that new rows share
    copies int,
    key_type text,  -- of the entities; NULL if there are none
    rows_each int,
    one_label boolean,
    days int,       -- that the rows span; NULL without a time column
    trend float8,
    season float8,
    products int    -- values of a category whose effect new rows share; NULL without one
);

-- An independent table has no copies and no entities, and its time column, if any, means nothing.
CREATE FUNCTION recipe(seed int, is_independent boolean) RETURNS recipe LANGUAGE sql IMMUTABLE
RETURN (seed, 900 + (900 * u(seed, 0, 1))::int, u(seed, 0, 2) < 0.5,
        CASE WHEN is_independent OR u(seed, 0, 3) < 0.75 THEN 1 ELSE 0.1 END,
        CASE WHEN is_independent OR u(seed, 0, 4) < 0.7 THEN 1 ELSE 2 + seed % 2 END,
        CASE WHEN NOT is_independent
            THEN (ARRAY['text', NULL, 'bigint', NULL, 'uuid', NULL, 'numeric'])[1 + seed % 7] END,
        3 + (7 * u(seed, 0, 5))::int, u(seed, 0, 6) < 0.5,
        CASE WHEN u(seed, 0, 7) < 0.6 THEN 200 + (1000 * u(seed, 0, 8))::int END,
        CASE WHEN is_independent OR u(seed, 0, 9) < 0.4 THEN 0 ELSE 4 * u(seed, 0, 10) - 2 END,
        -- A season that has not come round twice cannot be told from a trend.
        CASE WHEN is_independent OR u(seed, 0, 11) < 0.3 OR u(seed, 0, 8) < 0.55 THEN 0 ELSE 0.7 END,
        CASE WHEN u(seed, 0, 12) < 0.6 THEN 40 + (160 * u(seed, 0, 13))::int END)::recipe;

-- Makes the tables `known` and `later`. The later rows are new entities', but old products'.
CREATE PROCEDURE make_tables(r recipe) LANGUAGE plpgsql AS $$
DECLARE
    columns text := concat_ws(', ', 'a, b, plan',
        CASE r.key_type
            WHEN 'text' THEN $x$'customer ' || entity AS customer, born$x$
            WHEN 'bigint' THEN 'abs(hashint8(entity))::bigint AS customer, born'
            WHEN 'uuid' THEN 'md5(entity::text)::uuid AS customer'
            WHEN 'numeric' THEN 'round((1e5 * u(seed, entity, 30))::numeric, 2) AS customer' END,
        CASE WHEN r.days IS NOT NULL THEN $x$date '2021-03-01' + day AS day$x$ END,
        CASE WHEN r.products IS NOT NULL THEN $x$'product ' || product AS product$x$ END,
        CASE WHEN r.is_binary THEN 'score > 0.5 AS y' ELSE '10 + score AS y' END);
BEGIN
    DROP TABLE IF EXISTS world, known, later;
    CREATE TEMPORARY TABLE world AS
    SELECT r.seed, i, entity, day, product, a, b, plan,
           date '1960-01-01' + (15000 * u(r.seed, entity, 31))::int AS born,
           r.signal * (1.5 * sin(3 * level) + (plan = 'pro')::int
                       + coalesce(0.8 * z(r.seed, product, 20), 0))
           + coalesce(r.trend * day / r.days + r.season * sin(2 * pi() * day / 365), 0)
           + CASE WHEN r.key_type IS NULL OR r.one_label THEN z(r.seed, source, 21)
                  ELSE 1.2 * z(r.seed, entity, 22) + 0.3 * z(r.seed, i, 21) END AS score
    FROM generate_series(1, r.rows + 4000) AS i,
         LATERAL (SELECT (i - 1) / r.rows_each + (i > r.rows)::int AS entity) AS e,
         -- What the label depends on is the entity's where it has just one.
         LATERAL (SELECT CASE WHEN r.key_type IS NOT NULL AND r.one_label THEN entity ELSE i END
                  AS source,
                  CASE WHEN r.key_type IS NOT NULL THEN entity ELSE i END AS owner) AS s,
         LATERAL (SELECT u(r.seed, owner, 23) AS level,
                         (ARRAY['free', 'basic', 'pro'])[1 + floor(3 * u(r.seed, owner, 24))] AS plan,
                         floor(r.products * u(r.seed, source, 25))::int AS product,
                         floor(r.days * CASE WHEN i <= r.rows
                             THEN 0.95 * u(r.seed, owner, 26) + 0.05 * u(r.seed, source, 32)
                             ELSE 1 + 0.15 * u(r.seed, source, 26) END)::int AS day
                 ) AS facts,
         LATERAL (SELECT level + 0.03 * z(r.seed, i, 27) AS a,
                         CASE WHEN u(r.seed, i, 28) > 0.1 THEN z(r.seed, i, 29) END AS b) AS features;
    EXECUTE format('CREATE TEMPORARY TABLE known AS SELECT %s FROM world, generate_series(1, %s) AS n
                    WHERE i <= %s', columns, r.copies, r.rows);
    EXECUTE format('CREATE TEMPORARY TABLE later AS SELECT %s FROM world WHERE i > %s',
                   columns, r.rows);
END
$$;

-- The loss of the training rows' mean on the later rows.
CREATE FUNCTION constant_loss(is_binary boolean) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    loss float8;
BEGIN
    EXECUTE CASE WHEN is_binary
        THEN 'SELECT -avg(ln(CASE WHEN y THEN p ELSE 1 - p END))
              FROM later, (SELECT avg(y::int)::float8 AS p FROM known) AS rate'
        ELSE 'SELECT sqrt(avg((y - mean) ^ 2)) FROM later, (SELECT avg(y) AS mean FROM known) AS m'
    END INTO loss;
    RETURN loss;
END
$$;

CREATE TABLE outcomes (r recipe, is_independent boolean, stored float8, actual float8,
                       constant float8, findings text[]);

-- Trains with no options but those of how it runs, and notes how the model does on the later rows.
CREATE PROCEDURE try_table(seed int, is_independent boolean) LANGUAGE plpgsql AS $$
DECLARE
    r recipe := recipe(seed, is_independent);
    model bytea;
    about jsonb;
    actual float8;
BEGIN
    CALL make_tables(r);
    model := bonsai_train_query('TABLE known', 'y', '{"device": "cpu", "threads": 1}');
    about := bonsai_describe(model);
    EXECUTE 'SELECT bonsai_evaluate($1, later) ->> $2 FROM later'
        INTO actual USING model, about ->> 'metric';
    INSERT INTO outcomes
    VALUES (r, is_independent, (about #> '{validation,score}')::float8, actual,
            constant_loss(r.is_binary),
            ARRAY(SELECT concat_ws(':', finding ->> 'kind', finding ->> 'column')
                  FROM jsonb_array_elements(about -> 'findings') AS finding));
END
$$;
