# Scoring in databases of other encodings, and with other ways of storing a model.
use strict;
use warnings;

use Bonsai;
use Test::More;

my $node = start_node('main', init => [ '--encoding=UTF8', '--no-locale' ]);

sub in_latin1
{
    return $node->safe_psql('latin', "SET client_encoding = UTF8; $_[0]");
}

my $model = $node->safe_psql(
    'postgres', q{
    SET client_encoding = UTF8;
    SELECT bonsai_train_query(
        $$SELECT (ARRAY['süß', 'sauer', '甘い'])[i % 3 + 1] AS "Würze",
                 (ARRAY['ja', 'nö', 'egal'])[i % 3 + 1] AS y
          FROM generate_series(1, 300) i$$, 'y', '{"n_estimators": 10}')});
$node->safe_psql('postgres', q{CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'});
in_latin1("CREATE EXTENSION bonsai; CREATE TABLE models AS SELECT '$model'::bytea AS m");

is( in_latin1(
        q{CREATE TYPE taste AS ENUM ('süß');
          SELECT bonsai_predict_class(m, r), bonsai_predict_class(m, ROW('süß'::taste)),
                 bonsai_predict_class(m, '{"Würze": "sauer"}'),
                 bonsai_predict_proba(m, r) ? 'nö', bonsai_describe(m) -> 'features'
          FROM models, (SELECT 'süß' AS "Würze") r}),
    'ja|ja|nö|t|["Würze"]',
    'a model trained in UTF-8 scores in LATIN1, although one of its categories is not LATIN1');
is( in_latin1(
        q{SELECT feature, value FROM models, bonsai_explain(m, ROW('süß')) LIMIT 1;
          SELECT bonsai_predict_class(bonsai_from_xgboost(bonsai_to_xgboost(m)), '{"Würze": "süß"}')
          FROM models}),
    "Würze|süß\n1",
    'and is explained, exported and imported there');

# A broken bar comes back from EUC_JP as another character, so these keys do not name their columns.
my $barred = $node->safe_psql(
    'postgres', q{
    SELECT bonsai_train_query($$SELECT b AS U&"\00A6\00A6", a AS U&"\00A6", y FROM base$$, 'y',
                              '{"n_estimators": 10}')});
$node->safe_psql('postgres', q{CREATE DATABASE japanese TEMPLATE template0 ENCODING 'EUC_JP'});
is( $node->safe_psql(
        'japanese', qq{
        CREATE EXTENSION bonsai;
        SELECT bonsai_predict(m, jsonb_build_object(U&'\\00A6\\00A6', 12, U&'\\00A6', 2))
               = bonsai_predict(m, ROW(12, 2))
        FROM CAST('$barred' AS bytea) AS m}),
    't',
    'keys are found although their names change on the way back to UTF-8');

# jsonb orders its keys by their length in bytes, which differs between these encodings.
my $words = q{
    SET client_encoding = UTF8;
    CREATE TABLE notes AS
    SELECT concat_ws(' ', w[1 + i % 7], upper(w[1 + i * i % 5] COLLATE "C"), 'n°' || i % 97, 'É' || i % 11) AS note,
           jsonb_build_object(w[1 + i % 7], i % 3, 'abcde', w[1 + i % 4], 'éé' || i % 150, 1,
                              'xyz' || i % 140, 2) AS attrs,
           (w[1 + i % 3] || ' zoo')::tsvector AS lexemes, w[i % 7 : 5] AS tags,
           i % 7 + i % 3 + i % 150 / 50 + i % 11 / 3 AS y
    FROM generate_series(1, 3000) i,
         CAST('{Straße,çà,zèbre,Ñandú,ÿeux,µm,Istanbul}' AS text[]) w;
    SELECT md5(m), sum(bonsai_predict(m, n)::numeric), bonsai_describe(m) -> 'feature_kinds'
    FROM bonsai_train('notes', 'y', '{"n_estimators": 20}') m, notes n GROUP BY m};
my $in_utf8 = $node->safe_psql('postgres', $words);
like($in_utf8, qr/\["words", "json", "words", "set"\]/, 'words, paths and sets are learnt');
is($node->safe_psql('latin', $words), $in_utf8, 'with the same bytes and predictions in LATIN1');
SKIP: {
    skip 'there is no Turkish locale', 1 unless `locale -a` =~ /^tr_TR\.utf8$/m;
    $node->safe_psql('postgres', q{CREATE DATABASE turkish TEMPLATE template0 LOCALE 'tr_TR.utf8'});
    is($node->safe_psql('turkish', "CREATE EXTENSION bonsai; $words"),
        $in_utf8, 'and in a locale with its own rules for case and order');
}

SKIP: {
    skip 'this PostgreSQL was built without lz4', 1
      unless $node->safe_psql('postgres',
        "SELECT 'lz4' = ANY (enumvals) FROM pg_settings WHERE name = 'default_toast_compression'")
      eq 't';

    # The first query scores enough rows to have the model laid out for them, which fetches it again.
    # The second has seen the pointer before, and reads only the value's first chunk.
    is( $node->safe_psql(
            'postgres', q{
            CREATE TABLE packed (m bytea COMPRESSION lz4);
            INSERT INTO packed SELECT bonsai_train('base', 'y', '{"n_estimators": 300}');
            SELECT pg_column_compression(m) FROM packed;
            SELECT count(bonsai_predict(m, base)) FROM packed, base;
            BEGIN;
            SELECT pg_stat_get_xact_tuples_returned(indexrelid) AS before, indexrelid AS chunks
            FROM pg_index JOIN pg_class ON indrelid = reltoastrelid WHERE relname = 'packed' \gset
            SELECT count(bonsai_predict(m, base)) FROM packed, base;
            SELECT pg_stat_get_xact_tuples_returned(:chunks) - :before}),
        "lz4\n2000\n2000\n1",
        'a model compressed with lz4 is recognised by one chunk');
}

done_testing();
