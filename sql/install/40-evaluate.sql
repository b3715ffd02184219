-- The parts of bonsai_evaluate. A row costs a little more than it does in bonsai_predict.

CREATE FUNCTION bonsai_evaluate_step(internal, bytea, record) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE COST 250;
CREATE FUNCTION bonsai_evaluate_step(internal, bytea, jsonb) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 350;
CREATE FUNCTION bonsai_evaluate_step(internal, bytea, text) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 650;
CREATE FUNCTION bonsai_evaluate_step(internal, bytea, float8[]) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 250;
CREATE FUNCTION bonsai_evaluate_serialize(internal) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION bonsai_evaluate_deserialize(bytea, internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION bonsai_evaluate_combine(internal, internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION bonsai_evaluate_final(internal) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;

-- READ_WRITE, because a ranking's sorted rows can be read only once.

CREATE AGGREGATE bonsai_evaluate(model bytea, input record) (
    SFUNC = @extschema@.bonsai_evaluate_step, STYPE = internal, SSPACE = 65536,
    SERIALFUNC = @extschema@.bonsai_evaluate_serialize,
    DESERIALFUNC = @extschema@.bonsai_evaluate_deserialize,
    COMBINEFUNC = @extschema@.bonsai_evaluate_combine,
    FINALFUNC = @extschema@.bonsai_evaluate_final, FINALFUNC_MODIFY = READ_WRITE, PARALLEL = SAFE);

CREATE AGGREGATE bonsai_evaluate(model bytea, input jsonb) (
    SFUNC = @extschema@.bonsai_evaluate_step, STYPE = internal, SSPACE = 65536,
    SERIALFUNC = @extschema@.bonsai_evaluate_serialize,
    DESERIALFUNC = @extschema@.bonsai_evaluate_deserialize,
    COMBINEFUNC = @extschema@.bonsai_evaluate_combine,
    FINALFUNC = @extschema@.bonsai_evaluate_final, FINALFUNC_MODIFY = READ_WRITE, PARALLEL = SAFE);

CREATE AGGREGATE bonsai_evaluate(model bytea, input text) (
    SFUNC = @extschema@.bonsai_evaluate_step, STYPE = internal, SSPACE = 65536,
    SERIALFUNC = @extschema@.bonsai_evaluate_serialize,
    DESERIALFUNC = @extschema@.bonsai_evaluate_deserialize,
    COMBINEFUNC = @extschema@.bonsai_evaluate_combine,
    FINALFUNC = @extschema@.bonsai_evaluate_final, FINALFUNC_MODIFY = READ_WRITE, PARALLEL = SAFE);

CREATE AGGREGATE bonsai_evaluate(model bytea, input float8[]) (
    SFUNC = @extschema@.bonsai_evaluate_step, STYPE = internal, SSPACE = 65536,
    SERIALFUNC = @extschema@.bonsai_evaluate_serialize,
    DESERIALFUNC = @extschema@.bonsai_evaluate_deserialize,
    COMBINEFUNC = @extschema@.bonsai_evaluate_combine,
    FINALFUNC = @extschema@.bonsai_evaluate_final, FINALFUNC_MODIFY = READ_WRITE, PARALLEL = SAFE);

CREATE FUNCTION bonsai_with_label(
    model bytea, label text, weight text DEFAULT NULL, "group" text DEFAULT NULL) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
