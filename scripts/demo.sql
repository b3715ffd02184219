\echo 'Palmer penguins: data by Kristen Gorman and Palmer Station LTER, packaged by Allison Horst,'
\echo 'Alison Hill and Kristen Gorman (CC0). Every fourth penguin is held out.'
\echo

CREATE TABLE penguins (
    species text,
    island text,
    bill_length_mm numeric,
    bill_depth_mm numeric,
    flipper_length_mm int,
    body_mass_g int,
    sex text,
    year int
);
\copy penguins FROM pstdin WITH (FORMAT csv, HEADER, NULL 'NA')
ALTER TABLE penguins ADD id int GENERATED ALWAYS AS IDENTITY;
CREATE VIEW known AS SELECT * FROM penguins WHERE id % 4 <> 0;
CREATE VIEW held_out AS SELECT * FROM penguins WHERE id % 4 = 0;

-- Left to itself, bonsai would not start a GPU for so few rows.
SELECT format('{"exclude": ["id"], "device": "%s"}',
              CASE WHEN EXISTS (SELECT FROM bonsai_devices() WHERE memory_free > 0)
                   THEN 'cuda' ELSE 'cpu' END) AS options
\gset

\set ECHO queries
CREATE TABLE models AS SELECT bonsai_train('known', 'species', :'options'::jsonb) AS model;

SELECT island, bill_length_mm, body_mass_g, species,
       bonsai_predict_class(model, p.*) AS predicted,
       round((bonsai_predict_proba(model, p.*) ->> species)::numeric, 3) AS probability
FROM held_out p, models WHERE id % 36 = 0;

SELECT count(*) AS held_out,
       round(avg((bonsai_predict_class(model, p.*) = species)::int), 3) AS accuracy
FROM held_out p, models;
