# However a training is stopped or breaks, there is one clear error and nothing is left behind.
use strict;
use warnings;

use Bonsai;
use PostgreSQL::Test::Utils;
use Test::More;

my ($install, $engine_path) = private_install();
my $real_engine = readlink $engine_path;
my $node = start_node('faults', install_path => $install, settings => 'client_min_messages = warning');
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

# Stand-ins for the engine, each of which gets as far as one phase. They repeat its greeting.
my $ring = $node->basedir . '/ring';
append_to_file($ring, "\0" x 4096);
my $hello = unpack 'H*', qx{'$real_engine' 3<>'$ring' 4</dev/null 5>&1 6>/dev/null};
my %stand_ins = (starting => q{open my $replies, '>&=', 5;});
$stand_ins{reading} = $stand_ins{starting} . qq{syswrite \$replies, pack 'H*', '$hello';};
$stand_ins{binning} = $stand_ins{reading} . q{
    open my $requests, '<&=', 4;
    open my $slots, '>&=', 6;
    syswrite $slots, pack 'l', 0;
    while (read $requests, my $header, 8) {
        my ($type, $length) = unpack 'LL', $header;
        last if $type == 7;
        read $requests, my $payload, $length;
    }};
$stand_ins{returning} = $stand_ins{binning} . q{syswrite $replies, pack 'LLa500', 10, 1000, '';};

sub wait_for_stand_in
{
    my ($caller, $phase) = @_;
    use_engine("$stand_ins{$phase} \$0 = 'arrived'; sleep");
    my $engine = engine_of($node, $caller->begin($quick));
    wait_until("the stand-in is $phase", sub { read_if_present("/proc/$engine/cmdline") =~ /^arrived/ });
    restore_engine();
    return;
}

sub wait_at_gate
{
    my ($caller, $source, $options) = @_;
    $caller->begin("SELECT bonsai_train('$source', 'y', '{$options}')");
    wait_for_event($node, $caller, 'advisory');
    wait_for_phase($node, $caller, 'reading');
    return;
}

my @phases = ('queued', 'starting', 'reading', 'waiting for a buffer', 'binning', 'boosting', 'returning');
my (%callers, %engines, %held, $gate);

sub connect_callers
{
    %callers = map { $_ => session($node) } @phases;
    %held = map { $_ => holdings($node, $callers{$_}) } @phases;
    $_->query('SET bonsai.max_jobs = 1') for @callers{qw(boosting queued)};
    $gate = session($node);
    return;
}

# Leaves a session in each phase, for as long as need be.
sub enter_phases
{
    my @frozen = @callers{ 'waiting for a buffer', 'binning' };

    wait_for_stand_in($callers{$_}, $_) for qw(starting returning);

    $gate->query('SELECT pg_advisory_lock(1)');
    wait_at_gate($frozen[0], 'flood', '"scan_workers": 1');
    wait_at_gate($frozen[1], 'gated', '');
    kill 'STOP', map { engine_of($node, $_) } @frozen;
    $gate->query('SELECT pg_advisory_unlock(1)');
    wait_for_event($node, $_, 'Extension') for @frozen;

    # Those two scans hold the first gate's lock now, so this source has a gate of its own.
    $gate->query('SELECT pg_advisory_lock(2)');
    $callers{reading}->begin(
        q{SELECT bonsai_train_query('SELECT * FROM base WHERE pg_advisory_xact_lock(2) IS NOT NULL', 'y')});
    wait_for_event($node, $callers{reading}, 'advisory');

    wait_for_phase($node, $callers{boosting}->begin($endless), 'boosting', 'round > 0');
    wait_for_phase($node, $callers{queued}->begin($quick), 'queued');
    %engines = map { $_ => engine_of($node, $callers{$_}) } grep { $_ ne 'queued' } @phases;
    return;
}

sub has_engine
{
    return $engines{ $_[0] } && is_running($engines{ $_[0] });
}

sub one_error
{
    my ($output, $expected, $name) = @_;
    like(join('; ', $output =~ /((?:ERROR|FATAL|WARNING): .*)/g), qr/^$expected[^;]*$/, $name);
    return;
}

sub check_survivor
{
    my ($phase, $expected, $fault) = @_;
    one_error($callers{$phase}->result, $expected, "$fault while $phase");
    is(holdings($node, $callers{$phase}) . (has_engine($phase) ? ' engine' : ''),
        $held{$phase}, 'nothing is left');
    return;
}

sub wait_for_exit
{
    my ($phase) = @_;
    return wait_until("the session and the engine end while $phase",
        sub { !is_running($callers{$phase}{pid}) && !has_engine($phase) });
}

sub check_server
{
    is( join('|',
            scalar(workers_of($node)),
            $node->safe_psql(
                'postgres', q{
                SELECT (SELECT count(*) FROM bonsai_progress),
                       (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND database = 0),
                       (SELECT count(*) FROM pg_stat_activity WHERE leader_pid IS NOT NULL)})),
        '0|0|0|0',
        "$_[0]: no worker, progress row or lock is left");
    return;
}

# Throughout, another session has an open transaction.
my $bystander = session($node);
$bystander->query('BEGIN; CREATE TABLE kept AS SELECT 1 AS one');

connect_callers();
enter_phases();
my $engine = $engines{boosting};
is(slurp_file("/proc/$engine/oom_score_adj"), "1000\n", 'the OOM killer takes the engine first');
is(join(' ', grep { $_ > 6 } map { m{(\d+)$} } glob "/proc/$engine/fd/*"),
    '', 'the engine inherits no descriptor of the server');
unlike(slurp_file("/proc/$engine/maps"), qr{/dev/zero|SYSV}, 'nor its shared memory');
for my $phase (@phases) {
    $gate->query("SELECT pg_cancel_backend($callers{$phase}{pid})");
    check_survivor($phase, 'ERROR:  57014: canceling statement due to user request', 'cancel');
}
$gate->query('SELECT pg_advisory_unlock_all()');

for (
    [ 'SIGKILL', 'ERROR:  38000: the training engine was terminated by signal 9', 'KILL' ],
    [ 'SIGSEGV', 'ERROR:  38000: the training engine was terminated by signal 11', 'SEGV' ],
    [ 'a terminated worker', 'ERROR:  57P01: the background worker of this training was terminated' ])
{
    my ($fault, $expected, $signal) = @$_;
    enter_phases();
    if ($signal) { kill $_, values %engines for $signal, 'CONT' }
    else         { kill 'TERM', workers_of($node) }
    wait_until('the engines end', sub { !grep { has_engine($_) } @phases });
    $gate->query('SELECT pg_advisory_unlock_all()');
    check_survivor($_, $expected, $fault) for grep { $_ ne 'queued' } @phases;
    is($callers{queued}->result, 't', "$fault: the job in the queue gets its turn");
}

enter_phases();
for my $phase (@phases) {
    $gate->query("SELECT pg_terminate_backend($callers{$phase}{pid})");
    one_error($callers{$phase}->result, 'FATAL:  57P01', "pg_terminate_backend while $phase");
    wait_for_exit($phase);
}
check_server('pg_terminate_backend');
$_->quit for $gate, values %callers;

connect_callers();
enter_phases();
for my $phase (@phases) {
    my $pid = $callers{$phase}{pid};
    $callers{$phase}->vanish;
    wait_for_exit($phase);
    like(slurp_file($node->logfile), qr/\[$pid\].* FATAL:  connection to client lost/,
        "a lost client while $phase");
}
check_server('a lost client');
$gate->quit;

# The faults below are met by one session, one after another.
my $caller = session($node);
my $held = holdings($node, $caller);

sub check_error
{
    my ($sql, $expected, $name) = @_;
    one_error($caller->query($sql), $expected, $name);
    is(holdings($node, $caller), $held, 'nothing is left');
    return;
}

my $timed_out = 'ERROR:  57014: canceling statement due to statement timeout';
my $stalled = 'ERROR:  38000: the training engine made no progress for';
for my $phase (sort keys %stand_ins) {
    use_engine("$stand_ins{$phase} sleep");
    check_error("BEGIN; SET LOCAL statement_timeout = 300; $quick; ROLLBACK",
        $timed_out, "statement_timeout while $phase");
    check_error("BEGIN; SET LOCAL bonsai.stall_timeout = 300; $quick; ROLLBACK",
        $stalled, "an engine that hangs while $phase");
}
restore_engine();
check_error("BEGIN; SET LOCAL statement_timeout = 300; $endless; ROLLBACK",
    $timed_out, 'statement_timeout while boosting');

$caller->begin(
    qq{BEGIN; SET LOCAL bonsai.stall_timeout = '2s';
       SELECT bonsai_train_query('SELECT base.* FROM base, pg_sleep(2.5)', 'y', '{$ENDLESS}');
       ROLLBACK});
wait_for_phase($node, $caller, 'boosting', 'round > 0');
kill 'STOP', $engine = engine_of($node, $caller);
one_error($caller->result, "$stalled 2 seconds", 'a slow source is no stall, but a hang while boosting is');
ok(!is_running($engine), 'and the engine is killed');

use_engine("$stand_ins{returning} exit 3");
check_error($quick, 'ERROR:  38000: the training engine exited unexpectedly with code 3',
    'half a model is no model');
use_engine($stand_ins{starting} . q{syswrite $replies, pack 'LLll', 1, 8, -1, 0; sleep});
check_error($quick, 'ERROR:  55000: the training engine .* is from another release', 'a mismatched engine');
unlink $engine_path;
check_error($quick, 'ERROR:  58P01: could not start the training engine ".*bonsai-engine"',
    'a missing engine');
restore_engine();

$caller->query(
    q{SET parallel_leader_participation = off;
      CREATE FUNCTION stop(y int) RETURNS boolean LANGUAGE plpgsql PARALLEL SAFE AS
          'BEGIN RETURN y = 1000 AND pg_terminate_backend(pg_backend_pid()); END'});
for (
    [ '1 / (y - 1000)', 'ERROR:  22012: division by zero', 'an error in a parallel worker' ],
    [ 'stop(y)', 'ERROR:  57P01', 'a terminated parallel worker' ])
{
    my ($feature, $expected, $name) = @$_;
    check_error(qq{SELECT bonsai_train_query('SELECT $feature AS x, y FROM tall', 'y', '<"scan_workers": 2>')},
        $expected, $name);
}
is( $caller->query(
        q{DO $$ BEGIN FOR i IN 1..20 LOOP BEGIN
              PERFORM bonsai_train_query('SELECT 1 / (y - 1000) AS x, y FROM tall', 'y',
                                         jsonb_build_object('scan_workers', i % 3));
          EXCEPTION WHEN division_by_zero THEN END; END LOOP; END $$})
      . holdings($node, $caller),
    $held,
    'errors in the scan can be caught');
is($caller->query("$quick; SHOW client_connection_check_interval"),
    "t\n0", 'the session still trains, and keeps its settings');
is($bystander->query('COMMIT; TABLE kept'), '1', 'another session noticed nothing');
$_->quit for $caller, $bystander;

$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
one_error(error_of($node, $quick), 'ERROR:  53400: no background worker slot is free', 'no worker slot');
$node->append_conf('postgresql.conf', 'max_worker_processes = 16');
$node->restart;

# A fast shutdown signals one process after another, so a session may first report its worker's end.
for my $ending ('fast', 'immediate', 'postmaster death') {
    connect_callers();
    enter_phases();
    $ending =~ /death/ ? $node->kill9 : $node->stop($ending);
    for my $phase (@phases) {
        wait_for_exit($phase);
        like(
            $callers{$phase}->result,
            $ending eq 'fast' ? qr/(?:ERROR|FATAL):  57P01/ : qr/connection to server was lost/,
            "$ending: the end while $phase");
    }
    $_->quit for $gate, values %callers;
    $node->start unless $ending =~ /death/;
}
unlink $node->data_dir . '/postmaster.pid';

done_testing();
