# A GPU that is full or fails, and trainings that are cancelled on one, leave it free for the next.
use strict;
use warnings;

use Bonsai;
use Test::More;

$ENV{BONSAI_TEST_DEVICES} = 3;
$ENV{BONSAI_TEST_SMALL_DEVICE} = 1;
$ENV{BONSAI_TEST_FAULTY_DEVICE} = 2;

my $small = '"n_estimators": 3, "max_depth": 3';
my $endless = q{SELECT bonsai_train('base', 'y', '{"n_estimators": 100000, "max_depth": 2, "device_id": 0}')};
my ($node, $caller, $held, $engine_name);

sub check_error
{
    my ($sql, $expected, $name) = @_;
    like($caller->query($sql), $expected, "$engine_name: $name");
    is(holdings($node, $caller), $held, 'nothing is left');
    return;
}

sub check_planted_faults
{
    my $needs = qr/^.*ERROR:  53200: training needs at least \d+ MB/;

    check_error(qq{SELECT bonsai_train('tall', 'y', '{$small, "device_id": 1}')},
        qr/$needs of GPU memory for the first \d+ rows, and 4 MB is allowed/,
        "the rows' scores do not fit");
    check_error(
        q{SELECT bonsai_train_query('SELECT ARRAY[a, b, noise, -noise, noise % 999] AS x, y FROM base', 'y',
              '{"n_estimators": 1, "max_depth": 12, "min_samples_leaf": 1, "device_id": 1}')},
        qr/$needs on GPU 1, and 4 MB is allowed/, 'the histograms do not fit');
    check_error(
        qq{SELECT bonsai_train('base', 'y', '{$small, "device_ids": $_}')},
        qr/^.*ERROR:  58000: GPU 2 failed: unspecified launch failure\nHINT:  Check the GPU/,
        "a kernel fault on $_"
    ) for '[2]', '[0, 2]';
    return;
}

sub free_memory
{
    return $caller->query('SELECT memory_free FROM bonsai_devices() WHERE id = 0');
}

# Most come while the engine or CUDA starts, or the rows are read; every fifth while it boosts.
sub check_cancels
{
    my $free = free_memory();
    my ($cancelled, @engines) = (0);

    for my $attempt (1 .. 20) {
        if ($attempt % 5 == 0) {
            wait_for_phase($node, $caller->begin($endless), 'boosting', 'round > 0');
            push @engines, engine_of($node, $caller);
            $node->safe_psql('postgres', "SELECT pg_cancel_backend($caller->{pid})");
        } else {
            $caller->begin("BEGIN; SET LOCAL statement_timeout = 1${attempt}; $endless; ROLLBACK");
        }
        $cancelled += $caller->result =~ /^.*ERROR:  57014/;
    }
    is($cancelled, 20, "$engine_name: twenty cancels");
    is(join(' ', holdings($node, $caller), grep { is_running($_) } @engines), $held, 'nothing is left');

    # Other tests may be using the card for a while.
    ok(wait_until('the GPU is free', sub { free_memory() > $free - 64 * 2**20 }), 'nor GPU memory')
      if $engine_name eq 'real';
    return;
}

for (qw(emulated layered real)) {
  SKIP: {
        $engine_name = $_;
        my $install = $ENV{"BONSAI_\U$engine_name\E_INSTALL"};

        # scripts/run-tests sets BONSAI_EMULATED_INSTALL, and with a GPU BONSAI_LAYERED_INSTALL.
        skip $engine_name eq 'emulated' ? 'the emulated engine is not offered' : 'there is no GPU', 1
          unless $engine_name eq 'real' ? $ENV{BONSAI_LAYERED_INSTALL} : $install;
        $node = start_node($engine_name, install_path => $install,
            settings => 'client_min_messages = warning');
        $caller = session($node);
        $caller->query('CREATE VIEW tall AS SELECT a, y FROM base, generate_series(1, 200)');
        $held = holdings($node, $caller);

        check_planted_faults() unless $engine_name eq 'real';
        check_error(
            qq{BEGIN; SET LOCAL bonsai.max_gpu_memory = '8MB';
               SELECT bonsai_train('tall', 'y', '{$small, "device_id": 0}'); ROLLBACK},
            qr/^.*ERROR:  53200: training needs at least \d+ MB of GPU memory .*, and 8 MB is allowed/,
            'bonsai.max_gpu_memory');
        check_cancels() unless $engine_name eq 'layered';

        wait_for_phase($node, $caller->begin($endless), 'boosting', 'round > 0');
        kill 'KILL', engine_of($node, $caller);
        like($caller->result, qr/^.*ERROR:  38000: .* signal 9/, "$engine_name: a killed engine");

        is( $caller->query(
                qq{SELECT bonsai_train('base', 'y', '{$small, "device": "cpu"}')
                        = bonsai_train('base', 'y', '{$small, "device": "GPU"}');
                   SELECT bonsai_last_run() ->> 'device'}),
            "t\ncuda",
            "$engine_name: after all that, the GPU trains the CPU's model");
        $caller->quit;
        $node->stop;
    }
}

done_testing();
