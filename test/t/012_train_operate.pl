# What a training tells its caller and other sessions, and the limits that an administrator sets.
use strict;
use warnings;

use Bonsai;
use Test::More;

my $node = start_node('operate');
$node->safe_psql(
    'postgres', q{
    CREATE ROLE analyst LOGIN;
    CREATE ROLE stranger LOGIN;
    CREATE ROLE monitor LOGIN IN ROLE pg_read_all_stats;
    SELECT bonsai_grant_training('analyst');
    CREATE TABLE customers (id int PRIMARY KEY, place circle, secret int, visits int[], age int,
                            churned text);
    INSERT INTO customers
    SELECT i, NULL, i, NULL, hashint4(i) % 50,
           CASE WHEN i > 3 THEN CASE WHEN i % 3 = 0 THEN 'yes' ELSE 'no' END END
    FROM generate_series(1, 503) AS i;
    GRANT SELECT (id, place, visits, age, churned) ON customers TO analyst});
my @as_analyst = (extra_params => [ '-U', 'analyst' ]);

my $notices = error_of($node,
    q{SELECT bonsai_train('customers', 'churned', '{"n_estimators": 3}')}, @as_analyst);
my @notices = $notices =~ /NOTICE:  00000: (.*)/g;
like(
    pop @notices,
    qr/^(?=.*binary)(?=.*yes)(?=.*500 rows)(?=.*1 feature)(?=.*cpu)/i,
    'the last notice says what was inferred');
is_deeply(
    \@notices,
    [
        'column "id" is left out: it is the primary key',
        'column "place" is left out: type circle cannot be a feature',
        'column "secret" is left out: permission to read it is lacking',
        'column "visits" is left out: its arrays have no elements',
        'skipped 3 rows in which label "churned" is NULL'
    ],
    'the others say what was left out');

is( $node->safe_psql(
        'postgres', q{
        SELECT bonsai_last_run() IS NULL;
        SELECT FROM bonsai_train('base', 'y', '{"n_estimators": 3, "shards": 2}');
        SELECT r ->> 'device', jsonb_array_length(r -> 'rows_per_shard'), r ->> 'scan_path',
               (r ->> 'total_seconds')::float8 > (r ->> 'scan_seconds')::float8
        FROM bonsai_last_run() AS r}),
    "t\ncpu|2|direct|t",
    'bonsai_last_run');

# Progress.
my $first = session($node);
$first->query('SET ROLE analyst');
$first->begin(qq{SELECT bonsai_train('base', 'y', '{$ENDLESS}')});
wait_for_phase($node, $first, 'boosting', 'round > 0');
my $progress = q{
    SELECT pid, datname, usename, relid::regclass, phase, rows_read, rounds_expected, loss > 0,
           devices, time_left > '0'
    FROM bonsai_progress};
my $shown = "$first->{pid}|postgres|analyst|base|boosting|2000|100000|t|{}|t";
is($node->safe_psql('postgres', $progress, extra_params => [ '-U', $_ ]), $shown, "$_ sees the job")
  for qw(analyst monitor);
is( $node->safe_psql('postgres', $progress, extra_params => [ '-U', 'stranger' ]),
    "$first->{pid}|postgres|analyst||<insufficient privilege>|||||",
    'another role sees only that there is one');
$node->safe_psql('postgres', "SELECT pg_cancel_backend($first->{pid})");
$first->result;
$first->quit;

# Limits, set while the library is not loaded.
$node->append_conf('postgresql.conf',
    "bonsai.max_jobs = 1\nbonsai.max_threads = 2\nbonsai.max_host_memory = 64MB");
$node->restart;

my $greedy = q{
    SELECT FROM bonsai_train('base', 'y', '{"n_estimators": 1, "threads": 8, "scan_workers": 4}');
    SELECT bonsai_last_run() ->> 'threads', bonsai_last_run() ->> 'scan_workers'};
is($node->safe_psql('postgres', $greedy, @as_analyst), '2|1', 'threads and scan workers are capped');
is($node->safe_psql('postgres', "SET bonsai.max_threads = 8; $greedy", @as_analyst),
    '2|1', 'SET before the library is loaded does not lift a limit');
$node->safe_psql('postgres', 'ALTER ROLE analyst SET bonsai.max_threads = 1');
is($node->safe_psql('postgres', "RESET ALL; SET bonsai.max_threads = 8; $greedy", @as_analyst),
    '1|0', 'nor one that is set for the role');
like(error_of($node, "ALTER ROLE analyst $_", @as_analyst), qr/42501/, "nor does ALTER ROLE $_")
  for 'SET bonsai.max_threads = 8', 'RESET bonsai.max_threads';
for my $setting (qw(max_threads=8 allowed_devices=all)) {
    local $ENV{PGOPTIONS} = "-c bonsai.$setting";
    like(
        error_of($node, $greedy, @as_analyst),
        qr/42501: cannot train in a session whose connection options tried to set "bonsai\./,
        "nor does connecting with $setting");
}
{
    local $ENV{PGOPTIONS} = '-c bonsai.max_threads=3';
    is($node->safe_psql('postgres', $greedy), '3|2', 'a superuser may change it');
}
like(
    error_of($node, q{LOAD 'bonsai'; SET bonsai.allowed_devices = 'first'}),
    qr/invalid value for parameter "bonsai.allowed_devices"/,
    'the allowed devices are checked');
like(
    error_of(
        $node, q{
        SELECT bonsai_train_query('SELECT array_fill(i, ARRAY[200]) AS x, i AS y
                                   FROM generate_series(1, 100000) AS i', 'y', '{"device": "cpu"}')}),
    qr/ERROR:  53200: training needs at least \d+ MB of host memory, and 64 MB is allowed/,
    'host memory is capped');

my $gate = close_gate($node);
my ($running, $waiting) = map { session($node) } 1 .. 2;
my $train = q{SET client_min_messages = error;
              SELECT length(bonsai_train('gated', 'y', '{"n_estimators": 1}')) > 0};
wait_for_phase($node, $running->begin($train), 'reading');
wait_for_phase($node, $waiting->begin($train), 'queued');
is(scalar(workers_of($node)), 1, 'a job over bonsai.max_jobs waits, and holds no worker');
$gate->quit;
is($running->result . $waiting->result, 'tt', 'both finish');
is($waiting->query(q{SELECT (bonsai_last_run() ->> 'queue_seconds')::float8 > 0}),
    't', 'the wait is reported');
$_->quit for $running, $waiting;

done_testing();
