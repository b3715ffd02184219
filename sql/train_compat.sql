-- What programs written for release 1.0 do with models when they train again.
SET client_min_messages = error;
CREATE SCHEMA train_compat;
SET search_path = train_compat, public;

CREATE TABLE sales AS
    SELECT i % 7 AS x, timestamp '2024-01-01' + i * interval '5 hours' AS at, i % 5 AS z,
           i % 7 + 9.5 * (i * 5 % 24 > 11)::int AS y
    FROM generate_series(1, 400) AS i;
CREATE TABLE untimed AS SELECT x, z, y FROM sales;
CREATE VIEW null_times AS SELECT *, NULL::timestamp AS at FROM untimed;
CREATE TABLE models AS
    SELECT bonsai_train('sales', 'y', '{"n_estimators": 5, "validation": {"fraction": 0.2, "latest": "at"}}') AS m;
SELECT bonsai_describe(m) -> 'optional_features' AS optional, EXISTS (SELECT FROM bonsai_trees(m) WHERE feature = 'at') AS tested
FROM models;

-- A source may lack the optional column, and an option's list of features does not count it.
SET client_min_messages = warning;
SELECT bonsai_continue(m, 'untimed', '{"n_estimators": 3, "monotone": [1, 0], "split": "random"}') AS more FROM models \gset
SET client_min_messages = error;
SELECT :'more' = bonsai_continue(m, 'null_times', '{"n_estimators": 3, "monotone": [1, 0], "split": "random"}') AS as_with_nulls,
       bonsai_describe(:'more') -> 'optional_features' AS optional, bonsai_describe(:'more') -> 'trees' AS trees
FROM models;
SELECT bonsai_describe(bonsai_continue(m, 'untimed')) -> 'features' AS tuned FROM models;

-- No option can name the absent column, and no other column may be absent.
SELECT bonsai_continue(m, 'untimed', '{"validation": {"fraction": 0.2, "latest": "at"}}') FROM models;
ALTER TABLE sales DROP z;
SELECT bonsai_continue(m, 'sales') FROM models;

-- Release 1.0 trained this with GOSS, and recorded a subsample that it did not use.
CREATE TABLE goss AS SELECT decode('
Qk9OU0FJAQAiBQAAAAAAADM3S//05oUfEbot6jFa4uYAAQAAAAACeQAAAARVVEMveyJsZWFybmlu
Z19yYXRlIjoxLCJzYW1wbGluZyI6Imdvc3MiLCJzZWVkIjo4fakCeyJncm93ZXIiOiJkZXB0aHdp
c2UiLCJuX2VzdGltYXRvcnMiOjEyLCJsZWFybmluZ19yYXRlIjoxLCJtYXhfZGVwdGgiOjQsIm1h
eF9sZWF2ZXMiOjAsIm1heF9iaW4iOjI1NSwibWluX3NhbXBsZXNfbGVhZiI6MSwicmFuZG9tX3Ro
cmVzaG9sZHMiOjIsIm1pbl9jaGlsZF93ZWlnaHQiOjAuMDAxLCJtaW5fc3BsaXRfZ2FpbiI6MCwi
cmVnX2xhbWJkYSI6MywicmVnX2FscGhhIjowLCJtYXhfZGVsdGFfc3RlcCI6MCwic3Vic2FtcGxl
IjowLjcsImNvbHNhbXBsZV9ieXRyZWUiOjEsImNvbHNhbXBsZV9ieW5vZGUiOjAuNn0AAB4BADMz
MzMzMwlAAAECeAAAAAEBAQAAAAAGAAAAAAAA4D8AAAAAAAD4PwAAAAAAAARAAAAAAAAADEAAAAAA
AAASQAAAAAAAABZAABEREREREcE/VVVVVVVVxT9VVVVVVVXFPxEREREREcE/ERERERERwT8RERER
ERHBPxEREREREcE/AAEAAAAMAAEgCwUvp+Dl7OY/AAEgBquqqqqqngTAAAVrDgBeaRZCAACQQGAJ
ACRKQGkFANL8h0EAALBAIAJVVVVVVYj4PyADT+zETuyEx78AB2sEAERb/UIAAJBAaQMAguwiQgAA
IEAgAdFFF110fQJAYAEAAE/AawIANBBoQgAAYEAgAdFFF110EfI/IAFGF1100SUBwAAHawoAwx5H
QgAAYEBvBQAFveRhQAAAIEBtBQADjGMeQgAAkEBgAgBAvT9gAwBg/r8gBHqe53me7/M/IAF00UUX
XbTTPwAFawcAIep0QgAAsEBrBQBPTt1BAABgQCACVVVVVdVsA0AgA2IndmInFuw/IAJDeQ3lNVzw
vwAHaQwAFZs4QAAAwD9gAwAgK79rCQCBW55BAACwQGkHAPazW0EAACBAIAJVVVVVVZPsv2ADACAr
vyAEkiRJkiTZ8z8AASADO7ETO7FX/L8AA2kKADYwoEEAAGBAIANVVVVVVWkCQCAHVVVVVVUByT8A
BWsGAFRjG0IAAGBAaQQA4cSaQQAAIEAgAs3MzMzMPPw/IAF00UUXXXTCvyAD7MRO7MRuAcAAB2kH
ACoH4EEAACBAaQMAoe0XQgAAAD9rBACViTNAAACQQCABRhdddNEV8r8gAjaU11Bee/M/YAIAAKS/
IAKrqqqqqnrZvwAFaQoAF8pbQAAAwD8gA8VO7MRO7HQ/aQcARLi7QQAAYEAgAxQ7sRM7Cfe/IARu
27Zt267sPwwAIelg8AGIAkCOnD7V7BEHQDookjwGmgRAiyxHuT5LA0BxQP5zzA8BQFjmkV0biwFA
0YchXigLAkCbW+3+GRoEQGI1WyG6YwRA+UeHL1PUAEB6bwvbrIkCQB8gZ4kCGQJAAME7QEAPMgRA
G/y5aANPBUBYhNNfdU0FQLJGSSp/nAhAebe2K4zuBEDP54LCp24FQChzlb/EEgZAwglYCiHWBEDn
DrW9G9EEQK2Ql7MTUQRAAAAAAAAA+H8AAAAAAAD4fxFjcm9zcy12YWxpZGF0aW9uAAoeAK2Ql7MT
UQRA
', 'base64') AS m;
SELECT position('"subsample":0.7' IN m) > 0 AS recorded, bonsai_describe(m) #> '{options, subsample}' AS shown,
       bonsai_describe(bonsai_train('untimed', 'y', bonsai_describe(m) -> 'options')) #> '{options, sampling}' AS accepted
FROM goss;

DROP SCHEMA train_compat CASCADE;
