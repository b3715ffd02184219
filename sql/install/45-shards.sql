
-- Sharded tables. Queries are rewritten to call these; nobody needs to call them by hand.

CREATE FUNCTION bonsai_pack(type regtype, VARIADIC "values" "any") RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE;
CREATE FUNCTION bonsai_unpack(pack bytea, count integer, index integer, example anyelement)
    RETURNS anyelement AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION bonsai_answer(model bytea, input record) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 250;
CREATE FUNCTION bonsai_answer(model bytea, input jsonb) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 350;
CREATE FUNCTION bonsai_answer(model bytea, input text) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 650;
CREATE FUNCTION bonsai_answer(model bytea, input float8[]) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 250;

CREATE FUNCTION bonsai_answers_step(bytea, bytea) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 20;
CREATE FUNCTION bonsai_answers_combine(bytea, bytea) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION bonsai_answers_final(bytea) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;

CREATE AGGREGATE bonsai_evaluate_answers(answer bytea) (
    SFUNC = @extschema@.bonsai_answers_step, STYPE = bytea, SSPACE = 65536,
    COMBINEFUNC = @extschema@.bonsai_answers_combine,
    FINALFUNC = @extschema@.bonsai_answers_final, FINALFUNC_MODIFY = READ_WRITE, PARALLEL = SAFE);
