# Choosing among GPUs that are full, taken or too old, and saying why there is none.
use strict;
use warnings;

use Bonsai;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'the emulated engine is offered by scripts/run-tests'
  unless $ENV{BONSAI_EMULATED_INSTALL};

my ($full, $taken, $old, $small, $shared, $idle, $also_idle, $unified) = 0 .. 7;
my %cards = (
    BONSAI_TEST_TRACE => 1,
    BONSAI_TEST_DEVICES => 8,
    BONSAI_TEST_FULL_DEVICE => $full,
    BONSAI_TEST_TAKEN_DEVICE => $taken,
    BONSAI_TEST_OLD_DEVICE => $old,
    BONSAI_TEST_SMALL_DEVICE => $small,
    BONSAI_TEST_SHARED_DEVICE => $shared,
    BONSAI_TEST_UNIFIED_DEVICE => $unified);
delete $ENV{CUDA_VISIBLE_DEVICES};

my ($node, $on_cpu, $engine);
my $options = '"n_estimators": 40, "max_depth": 1, "threads": 1';

# The server passes its environment on to the engine.
sub restart_with
{
    local %ENV = (%ENV, @_);
    $node->stop;
    $node->start;
    return;
}

# What a statement prints, its messages, and the contexts that it opens (+) and closes (-).
sub observe
{
    my ($sql, @allowed) = @_;
    my $start = -s $node->logfile;
    my (undef, $output, $messages) = $node->psql('postgres',
        "\\set VERBOSITY verbose\nSET bonsai.allowed_devices = '" . join(',', @allowed) . "'; $sql");

    # What a training says of its model is left out.
    $messages = join "\n", $messages =~ /^psql:\S+ ((?:ERROR|.*(?:no GPU|cannot be used|nvidia-smi)).*(?:\nDETAIL.*)?)/mg;
    return ($output, $messages,
        join(' ', slurp_file($node->logfile, $start) =~ /test layer: context (\S+)/g));
}

# The planner takes `large` to be worth a GPU. It prints whether the model is the CPU's, and where
# it was trained.
sub train
{
    my ($device, @allowed) = @_;
    return observe(
        qq{SELECT bonsai_train('large', 'y', '{$options, $device}') = '$on_cpu';
           SELECT bonsai_last_run() ->> 'device'}, @allowed);
}

# A scan of these rows would fail.
sub refusal
{
    my ($device, @allowed) = @_;
    return (observe(qq{SELECT bonsai_train_query('SELECT a / 0 AS a, y FROM base', 'y', '{$device}')}, @allowed))[1];
}

sub check_choices
{
    for (
        [ [$idle], "+$idle", 'a lone card gets one context, for both the trial and the job' ],
        [ [ $idle, $also_idle ], "+$idle", 'an idle card ends the search' ],
        [ [ $full, $taken, $idle ], "+$idle", 'cards that refuse a context are passed over' ],
        [ [ $old, $idle ], "+$old -$old +$idle", 'as is one that is too old' ],
        [ [ $small, $idle ], "+$small -$small +$idle", 'or nearly full' ],
        [ [ $shared, $idle ], "+$shared -$shared +$idle", 'an idle card beats a shared one' ],
        [ [ $small, $shared ], "+$small -$small +$shared", 'which beats a fuller one' ])
    {
        my ($allowed, $contexts, $name) = @$_;
        is_deeply(
            [ observe(qq{SELECT bonsai_train('base', 'y', '{$options, "device": "cuda"}') = '$on_cpu'}, @$allowed) ],
            [ 't', '', $contexts ],
            "$engine, cuda: $name");
    }
    is_deeply(
        [ train('"device": "auto"', $full .. $small, $idle) ],
        [ "t\ncuda", '', "+$old -$old +$small -$small +$idle" ],
        "$engine, auto: the one card that works");
    is_deeply(
        [ train('"device": "cuda"', $old, $small) ],
        [ "t\ncuda", '', "+$old -$old +$small" ],
        "$engine, cuda: a nearly full card is the last resort");

    my ($output, $messages, $contexts) = train('"device": "auto"', $full .. $small);
    is("$output $contexts", "t\ncpu +$old -$old +$small -$small", "$engine, auto: or else the CPU");
    like(
        $messages,
        qr/^NOTICE: \s+ 00000:\ training\ on\ the\ CPU.*\nDETAIL: .*
           0\ \(.*memory\ is\ full\),\ 1\ \(.*exclusive\ use.*\),\ 2\ \(.*capability,\ 6\.1\),
           \ 3\ \(.*:\ 132\ of\ \d+\ MB\ free\),\ 4\ \(.*not\ in\ bonsai.allowed_devices\)/x,
        'with the reason for each card');
    return;
}

sub check_refusals
{
    for ([ $full, 53200, 'memory is full' ], [ $taken, 58000, 'exclusive use' ], [ $old, 58000, 'capability, 6.1' ]) {
        my ($id, $state, $reason) = @$_;
        like(refusal('"device": "cuda"', $id),
            qr/^ERROR:  $state: there is no GPU to train on\nDETAIL: .*$reason/,
            "$engine, cuda: $reason, before the scan");
        like(refusal(qq{"device_ids": [$idle, $id]}, 'all'),
            qr/^ERROR:  $state: GPU $id cannot be used\nDETAIL: .*$reason/,
            'and a card that is named is not replaced');
    }
    return;
}

sub check_list
{
    my ($output, $messages, $contexts) =
      observe('SELECT id, memory_free / 2 ^ 20 > 132 FROM bonsai_devices()', $taken, $old, $idle, $unified);

    is($output, "$taken|f\n$old|f\n$idle|t\n$unified|t", "$engine: the page cache counts as free");
    like($messages, qr/\A.*GPU $taken cannot be used: .*exclusive.*\n.*GPU $old cannot be used: .*6\.1\z/,
        'bonsai_devices says what is wrong with a card');
    is($contexts, "+$old +$idle +$unified", 'and leaves alone those that are not allowed');
    return;
}

# A card that one of the server's own trainings has is tried only when that has ended.
sub check_waiting
{
    my $gate = close_gate($node);
    my ($first, $second) = map { session($node) } 1 .. 2;

    $_->query('SET client_min_messages = error') for $first, $second;
    wait_for_phase($node, $first->begin(qq{SELECT bonsai_train('gated', 'y', '{$options, "device_id": $idle}') > ''}), 'reading');
    my $start = -s $node->logfile;
    $second->query("SET bonsai.allowed_devices = '$small,$idle'");
    wait_for_phase($node, $second->begin(qq{SELECT bonsai_train('large', 'y', '{$options}') = '$on_cpu'}),
        'queued', "devices = '{$idle}'");
    is(join(' ', slurp_file($node->logfile, $start) =~ /test layer: context (\S+)/g),
        "+$small -$small", "$engine: a job would rather wait for a card than take a full one");
    is($node->safe_psql('postgres', q{SELECT DISTINCT objid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 3}),
        $idle, 'which it has unlocked again');
    $gate->quit;
    is($first->result . $second->result, 'tt', 'and both finish');
    $_->quit for $first, $second;
    return;
}

# A small table is read while CUDA starts, into host memory and so not through pinned buffers.
sub check_early_reading
{
    my $gate = close_gate($node);
    my ($first, $second) = map { session($node) } 1 .. 2;
    my $train = sub { qq{SELECT md5(bonsai_train('$_[0]', 'y', '{"n_estimators": 2, "max_depth": 2, $_[1]}'))} };
    my $how = q{SELECT r ->> 'device', r ->> 'raw_tier', (r ->> 'pinned_buffers')::int > 0 FROM bonsai_last_run() AS r};
    my $expected = $node->safe_psql('postgres', $train->('sparse', '"device": "cpu"'));

    for ([ 'sparse', 'f', 'a small table' ], [ 'filtered', 'f', 'with a simple filter' ],
        [ 'counted', 't', 'but not one that could tell' ])
    {
        my ($source, $pinned, $name) = @$_;
        is($node->safe_psql('postgres', $train->($source, qq{"device_id": $idle}) . "; $how"),
            "$expected\ncuda|device|$pinned", "$engine: read early: $name");
    }

    $first->query('SET client_min_messages = error');
    wait_for_phase($node, $first->begin($train->('gated', qq{"device_id": $idle})), 'reading');
    wait_for_phase($node, $second->begin($train->('sparse', qq{"device_id": $idle}) . "; $how"), 'queued');
    is(scalar(workers_of($node, $second)), 0, 'a job that must then wait gives up its engine');
    $gate->quit;
    $first->result;

    my $result = $second->result;
    like($result, qr/^$expected$/m, 'and reads the table again');
    is(scalar(() = $result =~ /skipped 200 rows/g), 1, 'but reports on it once');
    $_->quit for $first, $second;
    return;
}

# Engines that are slow to give back their card, and then linger until they are dismissed.
sub check_leaving
{
    restart_with(BONSAI_TEST_SLOW_ENDING => 1, BONSAI_TEST_TRACE => 1);
    my ($first, $second, $third) = map { session($node) } 1 .. 3;
    my $train = sub { qq{SELECT bonsai_train('base', 'y', '{"n_estimators": 1, "device_id": $_[0]}') > ''} };

    $_->query('SET client_min_messages = error') for $first, $second, $third;
    is($first->query($train->(0) . '; SELECT count(*) FROM bonsai_progress'),
        "t\n0", "$engine: a call does not wait for its engine to give back the card");

    my $leaving = engine_of($node, $first);
    my $start = -s $node->logfile;
    wait_for_phase($node, $second->begin($train->(0)), 'binning', "devices = '{0}'");
    is($third->query($train->(1)), 't', 'nor does a job on another card');
    wait_until('the engine stops', sub { read_if_present("/proc/$leaving/stat") =~ /\) T / });
    kill 'CONT', $leaving;
    is($second->result . join(' ', slurp_file($node->logfile, $start) =~ /test layer: .* (\S+)/g),
        't+1 -0 +0', 'one on the same card does');
    ok(wait_until('the worker has gone', sub { !workers_of($node, $first) }) && !is_running($leaving),
        'and dismisses the engine that lingers');
    $_->quit for $first, $second, $third;
    return;
}

sub check_startup
{
    my $built = qr/and bonsai was built with CUDA \d+\.\d+/;

    for (
        [ BONSAI_TEST_OLD_DRIVER => 11040, qr/is insufficient.*the driver is for CUDA 11\.4, $built/ ],
        [ BONSAI_TEST_MISMATCH => 1, qr/unsupported display driver.*the driver is for CUDA \d+\.\d+, $built/ ],
        [ BONSAI_TEST_OLD_DRIVER => 0, qr/NVIDIA's driver is not installed/ ])
    {
        my ($variable, $value, $cause) = @$_;
        restart_with($variable => $value);

        like(join('|', observe('SELECT * FROM bonsai_devices()', 'all')),
            qr/^\|NOTICE: .*$cause/, "$engine, $variable=$value: bonsai_devices gives the cause");
        like(refusal($_, 'all'), qr/^ERROR:  22023: .*\nDETAIL: .*$cause/, "as does $_")
          for '"device": "cuda"', '"device_id": 0';
        like(
            join('|', train('"device": "auto"', 'all')),
            $value ? qr/^t\ncpu\|NOTICE: .*on the CPU.*\nDETAIL: .*$cause/ : qr/^t\ncpu\|\|$/,
            'auto trains on the CPU, and says why if there is a driver');
    }
    return;
}

sub check_numbering
{
    for ([ BONSAI_TEST_MIG_DEVICE => 0 ], [ CUDA_VISIBLE_DEVICES => 0 ]) {
        restart_with(@$_);
        like(
            (observe('SELECT * FROM bonsai_devices()', 1))[1],
            qr/may not be those of nvidia-smi\nDETAIL:  GPU 1 has bus id 00000000:A1:00\.0\.$/,
            "$engine, $_->[0]: bonsai_devices says where each card is");
    }
    return;
}

for (qw(emulated layered)) {
  SKIP: {
        $engine = $_;
        my $install = $ENV{"BONSAI_\U$engine\E_INSTALL"};

        # With a GPU, scripts/run-tests sets BONSAI_LAYERED_INSTALL too.
        skip 'there is no GPU', 1 unless $install;
        {
            local %ENV = (%ENV, %cards);
            $node = start_node($engine, install_path => $install);
        }
        $node->safe_psql(
            'postgres', q{
            CREATE FUNCTION rows() RETURNS SETOF base LANGUAGE plpgsql ROWS 1e7 AS 'BEGIN RETURN QUERY TABLE base; END';
            CREATE VIEW large AS SELECT * FROM rows();
            CREATE TABLE sparse AS SELECT a, b, noise, CASE WHEN a > 0 THEN y END AS y FROM base;
            CREATE VIEW filtered AS SELECT * FROM sparse WHERE b >= 0;
            CREATE VIEW counted AS SELECT * FROM sparse WHERE random() < 2});
        $on_cpu = $node->safe_psql('postgres', qq{SELECT bonsai_train('base', 'y', '{$options, "device": "cpu"}')});

        check_choices();
        check_refusals();
        check_list();
        check_waiting();
        check_early_reading();
        check_leaving();
        check_startup();
        check_numbering();
        $node->stop;
    }
}

done_testing();
