# However a training is stopped or breaks, there is one clear error and nothing is left behind.
use strict;
use warnings;

use Bonsai;
use PostgreSQL::Test::Utils;
use Test::More;

my ($install, $engine_path) = private_install();
my $real_engine = readlink $engine_path;
my $node = start_node('faults', install_path => $install);
my $caller = session($node);
my $quick = q{SELECT length(bonsai_train('base', 'y', '{"n_estimators": 2}')) > 0};
my $endless = qq{SELECT bonsai_train('base', 'y', '{$ENDLESS}')};

# Wider than the ring, so that its producers must wait for an engine that does not answer.
$node->safe_psql(
    'postgres', q{
    CREATE TABLE tall AS SELECT i AS y FROM generate_series(1, 40000) AS i;
    DO $$ BEGIN EXECUTE format('CREATE VIEW flood AS SELECT y, %s FROM tall WHERE (SELECT gate())',
        (SELECT string_agg(format('y + %s AS x%1$s', i), ', ') FROM generate_series(1, 200) AS i));
    END $$;
    ALTER FUNCTION gate PARALLEL RESTRICTED});

sub descriptors
{
    return join ' ', grep { /^pipe:|memfd/ } map { readlink } glob "/proc/$caller->{pid}/fd/*";
}

$caller->query('SET client_min_messages = warning');
is($caller->query($quick), 't', 'a training works');
my $descriptors = descriptors();

sub nothing_left
{
    my ($what, $engine) = @_;
    ok(!is_running($engine), "$what: the engine is gone") if $engine;
    is( join('|',
            descriptors(),
            scalar(workers_of($node)),
            scalar(slurp_file("/proc/$caller->{pid}/maps") =~ /bonsai-ring/),
            $caller->query('SELECT count(*) FROM bonsai_progress')),
        "$descriptors|0||0",
        "$what: no descriptor, worker, buffer or progress row is left");
    return;
}

sub use_engine
{
    my ($program) = @_;
    unlink $engine_path;
    append_to_file($engine_path, "#!$^X\n$program");
    chmod 0755, $engine_path;
    return;
}

sub restore_engine
{
    unlink $engine_path;
    symlink $real_engine, $engine_path or die "could not restore the engine: $!";
    return;
}

sub wait_for_caller
{
    my ($event) = @_;
    $node->poll_query_until('postgres',
        "SELECT wait_event = '$event' FROM pg_stat_activity WHERE pid = $caller->{pid}")
      or die "the caller never waited for $event";
    return;
}

# Lets the caller scan a source for an engine that has been frozen.
sub scan_for_frozen_engine
{
    my ($sql) = @_;
    my $gate = close_gate($node);
    $caller->begin($sql);
    wait_for_caller('advisory');
    wait_for_phase($node, $caller, 'reading');
    kill 'STOP', engine_of($node, $caller);
    $gate->quit;
    wait_for_caller('Extension');
    return;
}

# The real engine's greeting, which a stand-in repeats.
my $ring = $node->basedir . '/ring';
append_to_file($ring, "\0" x 4096);
my $hello = unpack 'H*', qx{'$real_engine' 3<>'$ring' 4</dev/null 5>&1 6>/dev/null};
my $gate;

# Each leaves the caller in one phase for as long as need be.
my @phases = (
    [ starting => sub { use_engine('sleep'); $caller->begin($quick) } ],
    [
        reading => sub {
            $gate = close_gate($node);
            $caller->begin(q{SELECT bonsai_train('gated', 'y')});
            wait_for_caller('advisory');
        }
    ],
    [
        'ring full' =>
          sub { scan_for_frozen_engine(q{SELECT bonsai_train('flood', 'y', '<"scan_workers": 2>')}) }
    ],
    [ binning => sub { scan_for_frozen_engine(q{SELECT bonsai_train('gated', 'y')}) } ],
    [
        boosting => sub {
            $caller->begin($endless);
            wait_for_phase($node, $caller, 'boosting', 'round > 0');
        }
    ]);

sub leave_phase
{
    restore_engine();
    $gate->quit if $gate;
    undef $gate;
    return;
}

for (@phases) {
    my ($phase, $enter) = @$_;

    $enter->();
    my $engine = engine_of($node, $caller);
    $node->safe_psql('postgres', "SELECT pg_cancel_backend($caller->{pid})");
    like($caller->result, qr/ERROR:  57014: canceling statement due to user request/,
        "cancel while $phase");
    nothing_left("cancel while $phase", $engine);
    leave_phase();

    $enter->();
    $engine = engine_of($node, $caller);
    kill 'KILL', $engine;
    leave_phase();
    like($caller->result, qr/ERROR:  38000: the training engine was terminated by signal 9/,
        "engine killed while $phase");
    nothing_left("engine killed while $phase", $engine);
}

# A timeout cannot be aimed at a phase, but these two never end.
$caller->query(q{SET statement_timeout = '300ms'});
use_engine('sleep');
like($caller->query($quick), qr/57014: .* statement timeout/, 'timeout while starting');
restore_engine();
$gate = close_gate($node);
like($caller->query(q{SELECT bonsai_train('gated', 'y')}),
    qr/57014: .* statement timeout/, 'timeout while reading');
leave_phase();
like($caller->query($endless), qr/57014: .* statement timeout/, 'timeout while boosting');

# A stand-in that takes the rows, and stops halfway through the model.
my $half_model = qq{
    open my \$requests, '<&=', 4; open my \$replies, '>&=', 5; open my \$slots, '>&=', 6;
    syswrite \$replies, pack 'H*', '$hello';
    syswrite \$slots, pack 'l', 0;
    syswrite \$replies, pack 'LLa500', 10, 1000, '';
    while (read \$requests, my \$header, 8) {
        my (\$type, \$length) = unpack 'LL', \$header;
        last if \$type == 7;
        read \$requests, my \$payload, \$length;
    }};
use_engine("$half_model sleep");
like($caller->query($quick), qr/57014: .* statement timeout/, 'timeout while returning');
$caller->query('RESET statement_timeout');
nothing_left('timeouts');

use_engine("$half_model exit 3");
like($caller->query($quick), qr/38000: the training engine exited unexpectedly with code 3/,
    'half a model is no model');
use_engine(q{open my $replies, '>&=', 5; syswrite $replies, pack 'LLll', 1, 8, -1, 0; sleep});
like($caller->query($quick), qr/55000: the training engine .* is from another release/,
    'a mismatched engine');
unlink $engine_path;
like($caller->query($quick), qr/58P01: could not start the training engine ".*bonsai-engine"/,
    'a missing engine');
restore_engine();
nothing_left('broken engines');

# A crash is one error, and another session's open transaction goes on.
my $bystander = session($node);
$bystander->query('BEGIN; CREATE TABLE kept AS SELECT 1 AS one');
$caller->begin($endless);
wait_for_phase($node, $caller, 'boosting');
my $engine = engine_of($node, $caller);
is(slurp_file("/proc/$engine/oom_score_adj"), "1000\n", 'the OOM killer takes the engine first');
is(join(' ', grep { $_ > 6 } map { m{(\d+)$} } glob "/proc/$engine/fd/*"),
    '', 'the engine inherits no descriptor of the server');
unlike(slurp_file("/proc/$engine/maps"), qr{/dev/zero|SYSV}, 'nor its shared memory');
kill 'SEGV', $engine;
like($caller->result, qr/38000: the training engine was terminated by signal 11/, 'a crash');
is($bystander->query('COMMIT; TABLE kept'), '1', 'another session notices nothing');
nothing_left('a crash', $engine);

$caller->begin($endless);
wait_for_phase($node, $caller, 'boosting');
$engine = engine_of($node, $caller);
kill 'TERM', workers_of($node, $caller);
like($caller->result, qr/57P01: the background worker of this training was terminated/,
    'a terminated worker');
nothing_left('a terminated worker', $engine);

is( $caller->query(
        q{DO $$ BEGIN FOR i IN 1..20 LOOP BEGIN
              PERFORM bonsai_train_query('SELECT 1 / (y - 1000) AS x, y FROM tall', 'y',
                                         jsonb_build_object('scan_workers', i % 3));
          EXCEPTION WHEN division_by_zero THEN END; END LOOP; END $$}),
    '',
    'errors in the scan can be caught');
nothing_left('caught errors');
is($caller->query($quick), 't', 'the session still trains');

$bystander->begin($endless);
wait_for_phase($node, $bystander, 'boosting');
$engine = engine_of($node, $bystander);
$node->safe_psql('postgres', "SELECT pg_terminate_backend($bystander->{pid}, 60000)");
like($bystander->result, qr/FATAL:  57P01/, 'pg_terminate_backend');
nothing_left('pg_terminate_backend', $engine);
$bystander->quit;
unlike(slurp_file($node->logfile), qr/terminating any other active server processes/,
    'the server never restarted');

for my $mode (qw(fast immediate)) {
    $caller->begin($endless);
    wait_for_phase($node, $caller, 'boosting');
    $engine = engine_of($node, $caller);
    $node->stop($mode);
    ok(wait_until('the engine ends', sub { !is_running($engine) }), "$mode shutdown ends the engine");
    $caller->result;
    $caller->quit;
    $node->start;
    $caller = session($node);
}
$caller->quit;

$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
like(error_of($node, $quick), qr/53400: no background worker slot is free/, 'no worker slot');

done_testing();
