# The same rows give the same bytes after a restart, on a standby and in another encoding.
use strict;
use warnings;
use utf8;

use Bonsai;
use Encode qw(encode);
use PostgreSQL::Test::Cluster;
use Test::More;

# The standby, like its primary, sees no GPU.
$ENV{CUDA_VISIBLE_DEVICES} = '';
$ENV{PGCLIENTENCODING} = 'UTF8';

my $primary = start_node('primary', init => [ '--encoding=UTF8', '--no-locale' ]);
my $create = encode(
    'UTF-8', q{
    CREATE TABLE sizes AS
    SELECT (ARRAY['groß', 'klein', 'größer'])[i % 3 + 1] AS "Größe", i % 7 AS n,
           CASE WHEN i % 3 + i % 7 > 4 THEN 'überfällig' ELSE 'bezahlt' END AS y
    FROM generate_series(1, 3000) AS i});
my $options = encode('UTF-8',
    '{"subsample": 0.8, "n_estimators": 10, "scan_workers": 2, "class_weight": {"überfällig": 2}}');
my $train = "SELECT md5(bonsai_train('sizes', 'y', '$options'))";

$primary->safe_psql('postgres', $create);
my $model = $primary->safe_psql('postgres', $train);
like($model, qr/^[0-9a-f]{32}$/, 'the primary trains');

$primary->restart;
is($primary->safe_psql('postgres', $train), $model, 'the same model after a restart');

for my $encoding (qw(latin1 euc_jp sql_ascii)) {
    $primary->safe_psql('postgres',
        "CREATE DATABASE $encoding TEMPLATE template0 ENCODING '$encoding'");
    $primary->safe_psql($encoding, "CREATE EXTENSION bonsai; $create");
    is($primary->safe_psql($encoding, $train), $model, "the same model in $encoding");
}

# Every type whose text follows a setting, as a number and as a category.
my $formatted = q{
    SELECT md5(bonsai_train_query(
        $$SELECT * FROM formatted a, LATERAL (SELECT a.*) b (n2, f2, m2, d2, t2, i2, y2)$$, 'y',
        '{"n_estimators": 5, "subsample": 0.5, "learning_rate": "0.25", "scan_workers": 1,
          "exclude": "y2", "categorical": ["n2", "f2", "m2", "d2", "t2", "i2"]}'))};
$primary->safe_psql(
    'postgres', q{
    CREATE TABLE formatted AS
    SELECT i % 7 * 1000.25 AS n, i % 5 / 3::float8 AS f, (i % 3 * 1000.5)::money AS m,
           date '2024-02-28' + i % 4 AS d, timestamptz '2024-03-31 00:30Z' + i % 6 * interval '1 h' AS t,
           i % 9 * interval '1 day 1.5 s' AS i, hashint4(i) % 9 + i % 7 + i % 5 + i % 9 AS y
    FROM generate_series(1, 600) AS i});
my $plainly = $primary->safe_psql('postgres', $formatted);
is( $primary->safe_psql(
        'postgres', "SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kathmandu';
        SET IntervalStyle = sql_standard; SET extra_float_digits = -5; $formatted"),
    $plainly,
    'the same model whatever the styles of dates and numbers');
SKIP: {
    my ($locale) = `locale -a` =~ /^((?:de_DE|fr_FR|es_ES)\.utf-?8)$/mi;
    skip 'no locale with a decimal comma is installed', 1 unless $locale;
    is( $primary->safe_psql(
            'postgres', "SET lc_numeric = '$locale'; SET lc_monetary = '$locale'; $formatted"),
        $plainly,
        'and with a decimal comma');
}

# Objects that shadow the catalog's must not be what the extension's own SQL finds.
$primary->safe_psql(
    'postgres', 'CREATE DATABASE moved; CREATE ROLE analyst');
is( $primary->safe_psql(
        'moved', qq{
        CREATE SCHEMA "Machine Learning";
        CREATE EXTENSION bonsai SCHEMA "Machine Learning";
        $create;
        CREATE TEMPORARY TABLE pg_proc (oid oid);
        CREATE FUNCTION public.format(text, text, text) RETURNS text LANGUAGE sql AS 'SELECT ''oops''';
        SET search_path = public, pg_catalog;
        SELECT FROM "Machine Learning".bonsai_grant_training('analyst');
        GRANT USAGE ON SCHEMA "Machine Learning" TO analyst;
        GRANT SELECT ON sizes TO analyst;
        SET ROLE analyst;
        SELECT md5("Machine Learning".bonsai_train('sizes', 'y', '$options'))}),
    $model,
    'the same model with the extension in a schema of its own');

$primary->safe_psql('postgres',
    "CREATE TABLE models AS SELECT bonsai_train('sizes', 'y', '$options') AS model");
$primary->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'backup', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'bonsai.max_jobs = 1');
$standby->start;

is($standby->safe_psql('postgres', 'SELECT pg_is_in_recovery(), count(*) FROM bonsai_devices()'),
    't|0', 'a standby with no GPU');
is( $standby->safe_psql(
        'postgres',
        'SELECT count(*) FROM models, sizes AS s WHERE bonsai_predict_class(model, s) = y'),
    3000,
    'it scores');
is( $standby->safe_psql(
        'postgres', qq{
        SELECT md5(bonsai_train_query('TABLE sizes', 'y', '$options'));
        SELECT bonsai_last_run() ->> 'device', bonsai_last_run() ->> 'scan_workers'}),
    "$model\ncpu|2",
    'and trains the same model on the CPU, with parallel workers');

$primary->safe_psql('postgres',
    q{CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw});
my $file = $primary->basedir . '/sizes.csv';
is( $primary->safe_psql(
        'postgres', encode('UTF-8', qq{
        COPY sizes TO '$file';
        CREATE FOREIGN TABLE outside ("Größe" text, n int, y text)
            SERVER files OPTIONS (filename '$file');}) .
        "SELECT md5(bonsai_train('outside', 'y', '$options'))"),
    $model,
    'the same model from a foreign table');

done_testing();
