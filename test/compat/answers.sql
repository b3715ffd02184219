-- What the table `models` says of some of the rows. Imported models know columns by other names.
CREATE VIEW answers AS
SELECT name, id, bonsai_predict_raw(model, r) AS raw,
       CASE WHEN name <> 'multiclass of texts' THEN bonsai_predict(model, r) END AS prediction,
       CASE WHEN jsonb_typeof(bonsai_describe(model) -> 'classes') = 'array'
            THEN bonsai_predict_class(model, r) END AS class
FROM models,
     (SELECT *, single - 1 AS a, id % 3 AS b, chr(112 + id % 6) AS c, single - 1 AS "Column_0",
             id % 3 AS "Column_1"
      FROM compat_rows WHERE id > 592) AS r;
