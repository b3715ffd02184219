-- What the table `models` says of some of the rows.
CREATE VIEW answers AS
SELECT name, id, bonsai_predict_raw(model, r) AS raw, bonsai_predict(model, r) AS prediction,
       CASE WHEN about -> 'classes' <> 'null' THEN bonsai_predict_class(model, r) END AS class,
       CASE WHEN name ~ 'interval' THEN bonsai_predict_interval(model, r, 0.9)::text END AS bounds,
       CASE WHEN name ~ 'survival' THEN bonsai_predict_survival(model, r, 6) END AS lasts
FROM models, bonsai_describe(model) AS about,
     (SELECT *, chr(112 + id % 6) AS c FROM later_rows WHERE id > 592) AS r;
