# Choosing GPUs, sharding over them and queueing for them, on engines that present three.
use strict;
use warnings;

use Bonsai;
use Test::More;

plan skip_all => 'the emulated engine is offered by scripts/run-tests'
  unless $ENV{BONSAI_EMULATED_INSTALL};

$ENV{BONSAI_TEST_DEVICES} = 3;
my $small = '"n_estimators": 2, "max_depth": 3';

sub start_with_gpus
{
    my ($engine, $peers) = @_;
    local $ENV{BONSAI_TEST_PEERS} = $peers;
    return start_node(
        "$engine$peers",
        install_path => $ENV{"BONSAI_\U$engine\E_INSTALL"},
        settings => "client_min_messages = warning\ndeadlock_timeout = 50ms");
}

sub check_sharding
{
    my ($node, $what, $peers) = @_;
    my $on_cpu =
      $node->safe_psql('postgres', qq{SELECT bonsai_train('base', 'y', '{$small, "device": "cpu"}')});

    is( $node->safe_psql(
            'postgres',
            q{SELECT id, peers, memory_free BETWEEN 1 AND memory_total FROM bonsai_devices()}),
        $peers ? "0|{1,2}|t\n1|{0,2}|t\n2|{0,1}|t" : "0|{}|t\n1|{}|t\n2|{}|t",
        "$what: bonsai_devices");
    for my $ids ('0,1', '1,0,2') {
        is( $node->safe_psql(
                'postgres', qq{
                SELECT bonsai_train('base', 'y', '{$small, "device_ids": [$ids]}') = '$on_cpu';
                SELECT bonsai_last_run() ->> 'reduce'}),
            $peers ? "t\npeer" : "t\nhost",
            "$what: [$ids] gives the CPU's model");
    }
    return;
}

sub check_signature_call
{
    my ($node, $what) = @_;
    is( $node->safe_psql(
            'postgres', q{
            -- There is nothing to learn, so that the emulator is soon done with the defaults.
            CREATE TABLE t AS SELECT 1 AS a, 2.5 AS y FROM base LIMIT 60;
            SELECT bonsai_train('t', 'y', '<"device_ids":[0,1]>') \g /dev/null
            SELECT (r ->> 'pinned_buffers')::int > 0, jsonb_array_length(r -> 'rows_per_shard'),
                   (r #>> '{rows_per_shard,0}')::int > 0, (r #>> '{rows_per_shard,1}')::int > 0
            FROM bonsai_last_run() AS r}),
        't|2|t|t',
        "$what: rows go through pinned buffers to both shards");
    return;
}

SKIP: for my $peers (0, 1) {
    skip 'there is no GPU', 8 unless $ENV{BONSAI_LAYERED_INSTALL};
    my $node = start_with_gpus('layered', $peers);
    check_sharding($node, "layered, peers $peers", $peers);
    check_signature_call($node, "layered, peers $peers");
    $node->stop;
}

my $node = start_with_gpus('emulated', 0);
check_sharding($node, 'emulated, no peers', 0);
$node->stop;
$node = start_with_gpus('emulated', 1);
check_sharding($node, 'emulated, peers', 1);
check_signature_call($node, 'emulated');

# Devices are checked before the scan, which here would fail.
sub refusal
{
    my ($options, $setting) = @_;
    return error_of($node,
        ($setting // '') . "; SELECT bonsai_train_query('SELECT a / 0 AS a, y FROM base', 'y', '$options')");
}
like(refusal(qq{{"device_ids": $_}}),
    qr/22023: .*GPU.*\nDETAIL:  The devices are: 0 \(.+\), 1 \(.+\), 2 \(.+\)\./, "device_ids $_")
  for '[0,99]', '[-1]', '[]';
like(
    refusal('{"device": "cuda:1"}', q{SET bonsai.allowed_devices = '0,2'}),
    qr/42501: training is not allowed on GPU 1/,
    'a GPU that is not allowed');
like(
    refusal('{"device": "cuda"}', 'SET bonsai.allowed_devices = none'),
    qr/22023: there is no GPU to train on/,
    'no GPU allowed');
is($node->safe_psql('postgres', 'SET bonsai.allowed_devices = 2; SELECT id FROM bonsai_devices()'),
    '2', 'bonsai_devices shows the allowed ones');

# The planner believes these views' functions, and the scan stops at the gate.
$node->safe_psql(
    'postgres', qq{
    CREATE FUNCTION rows_$_() RETURNS SETOF base LANGUAGE plpgsql ROWS 1e$_ AS
        'BEGIN RETURN QUERY TABLE gated; END';
    CREATE VIEW expected_1e$_ AS SELECT * FROM rows_$_()}) for 3, 7, 10;

my $gate = close_gate($node);
my ($first, $second, $third) = map { session($node) } 1 .. 3;

sub train
{
    my ($session, $options, $phase, $source) = @_;
    $source //= 'gated';
    $session->begin("SELECT length(bonsai_train('$source', 'y', '{$options}')) > 0");
    wait_for_phase($node, $session, $phase);
    return $node->safe_psql('postgres',
        "SELECT devices FROM bonsai_progress WHERE pid = $session->{pid}");
}

sub cancel
{
    my ($session) = @_;
    $node->safe_psql('postgres', "SELECT pg_cancel_backend($session->{pid})");
    return $session->result;
}

for (
    [ 'expected_1e3', '"device": "auto"', '{}', 'a small job stays on the CPU' ],
    [ 'expected_1e7', '"threads": 1, "n_estimators": 2', '{}', 'as does a short one' ],
    [ 'expected_1e7', '"threads": 1', '{0}', 'a larger one takes one GPU' ],
    [ 'expected_1e10', '"threads": 1', '{0,1,2}', 'a huge one takes them all' ])
{
    my ($source, $options, $devices, $name) = @$_;
    is(train($first, $options, 'reading', $source), $devices, "auto: $name");
    cancel($first);
}
$first->query(q{SET bonsai.max_gpu_memory = '300MB'});
is(train($first, '"threads": 1', 'reading', 'expected_1e7'),
    '{0,1}', 'auto: a second GPU for its memory');
cancel($first);
$first->query('RESET bonsai.max_gpu_memory');

# The queue.
train($first, qq{$small, "device_ids": [0, 0]}, 'reading');
is(train($second, qq{$small, "device": "cuda"}, 'reading'),
    '{1}', 'a second job runs beside the first, on a free GPU');
is(train($third, qq{$small, "device_ids": [2, 0]}, 'queued'), '{0,2}', 'a third waits for its GPUs');
is(scalar(workers_of($node)), 2, 'and holds no worker meanwhile');
like(cancel($third), qr/57014: .*\nCONTEXT:  waiting to train on GPU 0/, 'it can be cancelled');
like(
    $third->query(
        qq{SET statement_timeout = '1s'; SELECT bonsai_train('base', 'y', '{$small, "device_id": 1}');
           RESET statement_timeout}),
    qr/57014: .* statement timeout/,
    'or time out');
$third->quit;

$node->safe_psql('postgres', 'CREATE DATABASE other');
$third = session($node, dbname => 'other');
$third->query('CREATE EXTENSION bonsai; CREATE TABLE t AS SELECT i, i AS y FROM generate_series(1, 99) i');
train($third, qq{$small, "device_id": 0}, 'queued', 't');
$gate->quit;
is(join('', map { $_->result } $first, $second, $third),
    'ttt', 'databases share the queue, and every job gets its turn');
$third->quit;

$first->query(qq{BEGIN; SELECT FROM bonsai_train('base', 'y', '{$small, "device_id": 0}')});
is($node->safe_psql('postgres', q{SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'}),
    0, 'a GPU is free once the call returns, though its transaction goes on');
$first->query('COMMIT');

# One job holds the GPU and needs a table; the table's holder waits for the GPU.
$node->safe_psql(
    'postgres', q{
    CREATE TABLE contested ();
    CREATE FUNCTION touch() RETURNS boolean LANGUAGE plpgsql AS
        'BEGIN PERFORM FROM contested; RETURN true; END';
    CREATE VIEW touching AS SELECT * FROM base WHERE touch()});
$second->query('BEGIN; LOCK contested');
train($first, qq{$small, "device_id": 0}, 'reading', 'touching');
my $outcome = $second->query(qq{SELECT length(bonsai_train('base', 'y', '{$small, "device_id": 0}')) > 0});
$second->query('ROLLBACK');
like(
    join("\n", sort $outcome, $first->result),
    qr/ERROR:  40P01: deadlock detected.*\nt$/s,
    'a cycle with a table lock is a deadlock error for one, and the other finishes');
$_->quit for $first, $second;

done_testing();
