# The registry among sessions, on a standby, and through a dump into another cluster.
use strict;
use warnings;

use Bonsai;
use Bonsai::Registry;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('first');
create_customers($node, 'postgres', 'customers');
$node->safe_psql(
    'postgres', qq{
    CREATE VIEW slow AS SELECT * FROM customers WHERE gate();
    CREATE TABLE m AS SELECT k, bonsai_train('base', 'y', jsonb_build_object('n_estimators', k)) AS model
                      FROM generate_series(1, 3) AS k;
    CREATE FUNCTION trees() RETURNS int LANGUAGE plpgsql
        AS \$\$BEGIN RETURN bonsai_describe(bonsai_model('m')) -> 'trees'; END\$\$});
my ($one, $two) = (session($node), session($node));
my $save = "SELECT bonsai_save('m', model) FROM m WHERE k =";

$one->query("BEGIN; $save 1");
wait_until_blocked($node, $two->begin("$save 2"));
$one->query('COMMIT');
is($two->result, 2, 'two first saves of a name take turns');

$one->query("BEGIN; $save 3");
is($two->query('SELECT trees()'), 2, 'a reader neither waits for a save nor sees it');
wait_until_blocked($node, $two->begin("$save 1"));
$one->query('ROLLBACK');
is($two->result, 3, 'a save that was rolled back leaves no gap');

$one->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT trees()');
$two->query("SELECT bonsai_deploy('m', 2), bonsai_drop('m', 3); VACUUM bonsai_registry.versions");
is($one->query('SELECT trees()'), 1, 'a snapshot keeps its version, even a dropped one');
is($one->query('COMMIT; SELECT trees()'), 2, 'and the next has the new one');

# The writer has its id before the first look, so that only the list of running ones changes.
$two->query("BEGIN; SELECT bonsai_deploy('m', 1)");
$node->safe_psql('postgres', 'SELECT pg_current_xact_id()');
my $gate = close_gate($node);
wait_until_blocked($node, $one->begin('SELECT trees(), gate(), trees()'));
$two->query('COMMIT');
$gate->quit;
is($one->result, '2|t|1', 'a volatile function sees a deploy that commits during its statement');

my $by_id = '"validation": {"by": "id", "fraction": 0.2}';
my $retrain = "SELECT outcome, version, live_version, reason FROM bonsai_retrain('c', ";
my $slow = "$retrain 'slow', 'churned', '$GOOD'::jsonb || '{$by_id}')";
$one->query("$retrain 'customers', 'churned', '$WEAK')") for 1, 2;

$gate = close_gate($node);
wait_until_blocked($node, $one->begin($slow));
wait_until_blocked($node, $two->begin("$retrain 'customers', 'churned', '$GOOD')"));
is($node->safe_psql('postgres', 'SELECT count(*) FROM bonsai_progress'), 1, 'one run at a time');
$gate->quit;
like($one->result, qr/^promoted\|3\|2\|/m, 'the first run ends');
like($two->result, qr/^promoted\|4\|3\|/m, 'a call by hand waits, and challenges its winner');

$gate = close_gate($node);
wait_until_blocked($node, $one->begin($slow));
$two->query("SELECT bonsai_deploy('c', 1)");
$gate->quit;
like($one->result, qr/^rejected\|5\|4\|version 1 was deployed during the run/m,
    'a rollback neither waits for a run nor is undone by it');

$gate = close_gate($node);
wait_until_blocked($node, $one->begin($slow));
$two->query("SELECT pg_cancel_backend($one->{pid})");
like($one->result, qr/ERROR:  57014/, 'a cancel is not caught');
wait_until_blocked($node, $one->begin($slow));
kill 'KILL', engine_of($node, $one);
$gate->quit;
like($one->result, qr/WARNING:  38000.*^failed\|\|1\|/ms, 'a killed engine is a failed run');
is($two->query("SELECT count(*) FROM bonsai_runs WHERE name = 'c'"), 6, 'which alone is logged');

$one->query("SELECT bonsai_save('d', bonsai_model('c'))");
$gate = close_gate($node);
wait_until_blocked($node, $one->begin($slow =~ s/'c'/'d'/r));
wait_until_blocked($node, $two->begin("SELECT bonsai_drop('d')"));
$gate->quit;
like($one->result, qr/^promoted/m, 'a drop waits for a run');
is($two->result . $two->query("SELECT count(*) FROM bonsai_registry.versions WHERE name = 'd'"),
    0, 'and takes its version too');
$_->quit for $one, $two;

my $listened = $node->safe_psql(
    'postgres', qq{
    LISTEN bonsai_runs;
    SELECT id FROM bonsai_retrain('told', 'customers', 'churned', '$WEAK');
    SELECT bonsai_drop('told')});
like($listened, qr/^(\d+)\nAsynchronous notification "bonsai_runs" with payload "\1" /, 'a run sends its id');

$node->safe_psql(
    'postgres', qq{
    CREATE ROLE ann; CREATE ROLE reader; CREATE ROLE gone; CREATE ROLE stranger;
    SELECT bonsai_grant_training('ann'), bonsai_set_owner('c', 'ann'), bonsai_grant_model('c', 'reader');
    SELECT bonsai_set_owner('m', 'gone');
    DROP OWNED BY gone; DROP ROLE gone});

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
my $score = "SET ROLE reader; SELECT max(bonsai_predict(bonsai_model('c'), c)) FROM customers AS c";
is($standby->safe_psql('postgres', $score), $node->safe_psql('postgres', $score), 'a standby scores');
$standby->stop;

my $everything = q{
    SELECT m, md5(bonsai_model(name, version)) FROM bonsai_models AS m ORDER BY name, version;
    SELECT * FROM bonsai_runs ORDER BY id};
my $other = PostgreSQL::Test::Cluster->new('other');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$other->init;
$other->start;

# The stranger has the OID here that the owner has there.
my $oid = $node->safe_psql('postgres', "SELECT 'ann'::regrole::oid");
$other->safe_psql(
    'postgres', qq{
    DO \$\$BEGIN WHILE lo_create(0) < $oid - 1 LOOP END LOOP; END\$\$;
    CREATE ROLE stranger; CREATE ROLE gone; CREATE ROLE reader; CREATE ROLE ann;
    CREATE DATABASE bare});
is($other->safe_psql('postgres', "SELECT 'stranger'::regrole::oid"), $oid, 'the OIDs are crossed');

$node->command_ok([ 'pg_dump', '-f', $dump, 'postgres' ], 'pg_dump');
$other->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -f), $dump, 'postgres' ], 'restore');
is( $other->safe_psql('postgres', $everything),
    $node->safe_psql('postgres', $everything),
    'models, owners and history are there');
is($other->safe_psql('postgres', $score), $node->safe_psql('postgres', $score), 'so are grants');
like(error_of($other, "SET ROLE $_->[0]; SELECT bonsai_model('$_->[1]')"),
    qr/42501: permission denied for model/, "role $_->[0] inherits nothing")
  for [qw(stranger c)], [qw(gone m)];
is( $other->safe_psql(
        'postgres', qq{
        SET ROLE ann;
        SELECT id, version, comparison FROM bonsai_retrain('c', 'customers', 'churned', '$GOOD');
        SELECT bonsai_save('c', bonsai_model('c'))}),
    "7|6|same rows\n7",
    'runs and versions go on from where they were, under the same rule');

$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'pg_dump in custom format');
$other->command_ok([ qw(pg_restore --no-owner --no-privileges --exit-on-error -j 2 -d bare), $dump ],
    'restore without owners');
is($other->safe_psql('bare', 'SELECT count(*) FROM bonsai_models WHERE owner = current_user'),
    7, 'the models are then the restorer\'s');

$node->safe_psql('postgres', 'CREATE DATABASE own OWNER ann; ALTER ROLE ann LOGIN');
$node->safe_psql('own', 'CREATE EXTENSION bonsai');
$node->command_ok([ qw(pg_dump -U ann --exclude-table-data=bonsai_registry.* -f), $dump, 'own' ],
    'an ordinary role can dump a database without its models');
$node->command_ok([ qw(pg_dump -U ann --schema-only -f), $dump, 'own' ], 'or its schema alone');

done_testing();
