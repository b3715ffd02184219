# A database that release 1.0 filled: with the new files, after ALTER EXTENSION UPDATE, and restored
# from a dump taken on either side of it.
use strict;
use warnings;

use Bonsai;
use Bonsai::Registry;
use Bonsai::Upgrade;
use File::Basename qw(basename dirname);
use PostgreSQL::Test::Utils;
use Test::More;

# scripts/run-tests builds the release.
plan skip_all => 'there is no git history' unless $ENV{BONSAI_RELEASE_FILES};

my ($install, $engine, $scripts) = private_install();
my $libraries = dirname($engine);
my @new_files = map { readlink } glob "$libraries/bonsai* $scripts/bonsai*";

sub install_files
{
    unlink glob "$libraries/bonsai* $scripts/bonsai*";
    for my $file (@_) {
        my $folder = $file =~ /\.(sql|control)$/ ? $scripts : $libraries;
        symlink($file, "$folder/" . basename($file)) or die "could not install $file: $!";
    }
    return;
}

install_files(glob "$ENV{BONSAI_RELEASE_FILES}/*");
my $cron = has_pg_cron();
my $node = start_node('upgraded', install_path => $install,
    settings => $cron ? "shared_preload_libraries = 'pg_cron'\ncron.database_name = 'shop'\n" : '');

sub query
{
    my ($dbname, $sql) = @_;
    return $node->safe_psql($dbname, qq{SET search_path = public, "Machine Learning"; $sql});
}

my $version = q{SELECT extversion FROM pg_extension WHERE extname = 'bonsai'};
my $create = q{
    CREATE SCHEMA "Machine Learning";
    GRANT USAGE ON SCHEMA "Machine Learning" TO PUBLIC;
    CREATE EXTENSION bonsai SCHEMA "Machine Learning";
    SELECT bonsai_grant_training('ann')};

query('postgres', 'CREATE ROLE ann LOGIN; CREATE ROLE reader; CREATE ROLE stranger; CREATE DATABASE shop');
query('shop', $create);
is(query('shop', $version), '1.0', 'the release is installed');
create_customers($node, 'shop', 'customers');
query(
    'shop', qq{
    CREATE VIEW plans AS
    SELECT a, 'region ' || b AS region, date '2020-01-01' + id AS joined, 'plan ' || (a + b) % 3 AS plan
    FROM customers;
    CREATE TABLE kept AS
    SELECT bonsai_train('plans', 'plan', '$GOOD') AS classifier,
           bonsai_train_query('SELECT a, b, a * b AS y FROM customers', 'y', '$GOOD') AS regressor;
    GRANT SELECT ON plans, kept TO PUBLIC;

    SET ROLE ann;
    SELECT bonsai_retrain('churn', 'customers', 'churned', '$WEAK');
    SELECT bonsai_retrain('churn', 'customers', 'churned', '$GOOD');
    SELECT bonsai_deploy('churn', 1), bonsai_grant_model('churn', 'reader');
    RESET ROLE;
    SELECT bonsai_save('plan', classifier) FROM kept;

    CREATE VIEW risks AS
    SELECT id, bonsai_predict(bonsai_model('churn'), c) AS risk FROM customers AS c;
    CREATE VIEW history AS
    SELECT name, version, live, owner, outcome
    FROM bonsai_models LEFT JOIN bonsai_runs USING (name, version);
    CREATE VIEW all_models AS TABLE bonsai_models;
    CREATE VIEW all_runs AS TABLE bonsai_runs;
    GRANT SELECT ON risks TO PUBLIC;
    SELECT regressor FROM kept \\gset
    CREATE TABLE priced (
        a int, b int,
        price float8 GENERATED ALWAYS AS (bonsai_predict(:'regressor', ARRAY[a, b]::float8[])) STORED);
    INSERT INTO priced SELECT DISTINCT a, b FROM customers});
query(
    'shop', qq{
    CREATE EXTENSION pg_cron;
    GRANT USAGE ON SCHEMA cron TO ann;
    SET ROLE ann;
    SELECT bonsai_schedule('churn', '0 0 30 2 *', 'customers', 'churned', '$GOOD')}) if $cron;

# The views have the columns of 1.0, whatever a later release adds.
my %stored = (
    'models in a table' => 'SELECT md5(classifier), md5(regressor) FROM kept',
    'the registry' =>
      'SELECT m, md5(bonsai_model(name, version)) FROM all_models AS m ORDER BY name, version',
    'its log' => 'SELECT * FROM all_runs ORDER BY id',
    'a view of the registry' => 'SELECT * FROM history ORDER BY name, version',
    'a view that scores' => 'SET ROLE reader; SELECT * FROM risks WHERE id <= 150 ORDER BY id',
    'probabilities' => q{
        SELECT md5(string_agg(bonsai_predict_proba(classifier, p)::text, '' ORDER BY joined))
        FROM kept, plans AS p},
    'SHAP values' => q{SELECT e.* FROM kept, bonsai_explain(regressor, '{3, 4}'::float8[]) AS e},
    'a generated column' => q{
        BEGIN;
        INSERT INTO priced VALUES (20, 20);
        SELECT * FROM priced ORDER BY a, b;
        ROLLBACK});
my %released = map { $_ => query('shop', $stored{$_}) } keys %stored;
my $jobs = $cron && query('shop', 'TABLE cron.job');
is( $released{'a view of the registry'},
    "churn|1|t|ann|promoted\nchurn|2|f|ann|promoted\nplan|1|t|" . query('shop', 'SELECT user') . '|',
    'and has filled the registry');

sub check_database
{
    my ($dbname, $when) = @_;
    is(query($dbname, $stored{$_}), $released{$_}, "$when: $_") for sort keys %stored;
    is( query(
            $dbname, qq{
            BEGIN;
            SET ROLE ann;
            SELECT bonsai_describe(bonsai_train('plans', 'plan', '$WEAK')) ->> 'objective';
            SELECT bonsai_describe(bonsai_continue(classifier, 'plans', '$WEAK')) ->> 'objective' FROM kept;
            SELECT id > 2, version, live_version, outcome IN ('promoted', 'rejected')
            FROM bonsai_retrain('churn', 'customers', 'churned', '$GOOD');
            SELECT bonsai_save('churn', bonsai_model('churn', 2)), bonsai_deploy('churn', 2);
            SELECT bonsai_evaluate(bonsai_model('churn'), c) -> 'rows' FROM customers AS c;
            ROLLBACK}),
        "multiclass\nmulticlass\nt|3|1|t\n4|4\n3000",
        "$when: the owner trains, retrains, deploys and evaluates");

    like(
        query(
            $dbname, qq{
            BEGIN;
            SET ROLE ann;
            SELECT bonsai_deploy('churn', 2);
            RESET ROLE; SAVEPOINT sound; UPDATE customers $SHUFFLE; SET ROLE ann;
            SELECT outcome, reason FROM bonsai_retrain('churn', 'customers', 'churned', '$GOOD');
            ROLLBACK TO sound; SET ROLE ann;
            SELECT outcome, comparison
            FROM bonsai_retrain('churn', 'customers', 'churned', '{"n_estimators": 90, "max_depth": 3}');
            RESET ROLE; UPDATE customers SET a = 2 * a; SET ROLE ann;
            SELECT outcome, reason FROM bonsai_retrain('churn', 'customers', 'churned', '$GOOD');
            ROLLBACK}),
        qr/^1\nrejected\|.*no longer predict.*\npromoted\|same rows\nrejected\|.*check its unit/,
        "$when: the guards work from a version of 1.0's, and from the next one's survey");

    for (
        [ reader => q{bonsai_train('plans', 'plan')}, 'for function bonsai_train' ],
        [ reader => q{bonsai_deploy('churn', 2)}, 'to change model' ],
        [ stranger => q{bonsai_model('churn')}, 'for model' ])
    {
        my ($role, $call, $denied) = @$_;
        like(($node->psql($dbname, qq{SET ROLE $role; SELECT "Machine Learning".$call}))[2],
            qr/permission denied $denied/, "$when: $role may not call $call");
    }

    return unless $cron && $dbname eq 'shop';
    is(query($dbname, 'TABLE cron.job'), $jobs, "$when: the schedule");
    my $command = query($dbname, 'SELECT command FROM cron.job');
    like($node->safe_psql($dbname, "BEGIN; SET ROLE ann; $command; ROLLBACK"),
        qr/^(promoted|rejected)$/, "$when: its command runs");
    return;
}

install_files(@new_files);
is(query('shop', $version), '1.0', 'new files leave the database as it is');
check_database('shop', 'before the update');
copy_by_dump($node, 'shop', 'from_old_dump');
check_database('from_old_dump', 'restored from 1.0');

$node->safe_psql('shop', 'ALTER EXTENSION bonsai UPDATE');
is( query('shop', $version),
    query('shop', q{SELECT default_version FROM pg_available_extensions WHERE name = 'bonsai'}),
    'the update reaches the default version');
isnt(query('shop', $version), '1.0', 'which is a later one');
check_database('shop', 'after the update');
copy_by_dump($node, 'shop', 'from_new_dump');
check_database('from_new_dump', 'restored after the update');

query('postgres', 'CREATE DATABASE fresh');
query('fresh', $create);
is_deeply(extension_objects($node, $_), extension_objects($node, 'fresh'),
    "$_ has the objects, definitions and privileges of a new database")
  for qw(shop from_new_dump);

done_testing();
