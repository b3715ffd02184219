CREATE FUNCTION bonsai_explain(model bytea, input record)
    RETURNS TABLE (class text, feature text, value text, contribution float8)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 20000 ROWS 20;
CREATE FUNCTION bonsai_explain(model bytea, input jsonb)
    RETURNS TABLE (class text, feature text, value text, contribution float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20000 ROWS 20;
CREATE FUNCTION bonsai_explain(model bytea, input text)
    RETURNS TABLE (class text, feature text, value text, contribution float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20000 ROWS 20;
CREATE FUNCTION bonsai_explain(model bytea, input float8[])
    RETURNS TABLE (class text, feature text, value text, contribution float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20000 ROWS 20;

CREATE FUNCTION bonsai_importance(model bytea)
    RETURNS TABLE (feature text, gain float8, splits bigint)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000 ROWS 20;

CREATE FUNCTION bonsai_history(model bytea)
    RETURNS TABLE (round int, training float8, validation float8, training_metric text,
                   validation_metric text)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000 ROWS 500;

CREATE FUNCTION bonsai_trees(model bytea)
    RETURNS TABLE (tree int, class text, node int, depth int, feature text, part text,
                   threshold float8, left_categories text[], missing_left boolean,
                   unseen_left boolean, left_node int, right_node int, gain float8, value float8,
                   cover float8)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10000 ROWS 20000;
