-- These read a relation with the caller's rights. It may be a view that calls anything, so they are
-- not parallel safe.

CREATE FUNCTION bonsai_thresholds(model bytea, source regclass)
    RETURNS TABLE (threshold float8, "precision" float8, recall float8, false_positive_rate float8,
                   lift float8, f1 float8, flagged float8, true_positives float8,
                   false_positives float8, false_negatives float8, true_negatives float8)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT COST 100000 ROWS 200;

CREATE FUNCTION bonsai_drift(model bytea, source regclass)
    RETURNS TABLE (feature text, psi float8, null_rate_trained float8, null_rate_now float8,
                   unseen_rate float8)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT COST 100000 ROWS 20;

CREATE FUNCTION bonsai_report(model bytea, source regclass DEFAULT NULL) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE COST 1000000;
