# A source that outgrows memory trains to the same model, or gets an error with the figures.
use strict;
use warnings;

use Bonsai;
use PostgreSQL::Test::Utils;
use Test::More;

my ($node, $caller);

# 39 MB of raw rows, and 5 MB for each copy of their bins.
my $bulky = q{
    CREATE TABLE bulky AS
    SELECT (SELECT array_agg((hashint4(i * 128 + j) % 16)::float8) FROM generate_series(1, 120) AS j) AS x,
           'c' || i % 300 AS c, hashint4(i * 128 + 1) % 16 + i % 3 AS y
    FROM generate_series(1, 2000) AS i;
    CREATE VIEW copies AS SELECT bulky.*, copy FROM bulky, generate_series(1, 20) AS copy;
    CREATE VIEW endless AS SELECT generate_series(1, 2000000000) AS i, 1 AS y;
    CREATE VIEW long_texts AS
    SELECT repeat(md5(i::text), 30) AS t, i AS y FROM generate_series(1, 100000) AS i};

# The model's digest and the tiers, or the error.
sub train_with
{
    my ($source, $device, %settings) = @_;
    my $set = join '', map { "SET LOCAL $_ = '$settings{$_}';" } sort keys %settings;

    return $caller->query(
        qq{BEGIN; $set
           SELECT md5(bonsai_train('$source', 'y', '{"n_estimators": 1, "max_depth": 2, $device}'));
           SELECT r ->> 'raw_tier', r ->> 'bins_tier', (r ->> 'temp_bytes')::bigint > 0
           FROM bonsai_last_run() AS r;
           ROLLBACK});
}

sub start
{
    my ($name, $install) = @_;
    $node = start_node($name, install_path => $install, settings => 'client_min_messages = warning');
    $caller = session($node);
    $caller->query($bulky);
    return;
}

sub stop
{
    is($caller->query('SELECT count(*) FROM pg_ls_tmpdir()'), 0, 'no file is left');
    $caller->quit;
    $node->stop;
    return;
}

my $cpu = '"device": "cpu"';
my %tight = ('bonsai.max_host_memory' => '56MB');
my %tighter = ('bonsai.max_host_memory' => '24MB');

start('cpu');
my ($model, $tiers) = split /\n/, train_with('copies', $cpu);
is($tiers, 'host|host|f', 'with room, nothing goes to disk');
is(train_with('copies', $cpu, %tight), "$model\ndisk|host|t", 'without, the model is the same');
like(
    train_with('copies', $cpu, %tighter, temp_file_limit => '4MB'),
    qr/ERROR:  53400: beyond its 24 MB of host memory, training needs at least \d+ MB of temporary files, and temp_file_limit allows 4 MB/,
    'temp_file_limit holds');
like(
    train_with('endless', $cpu, %tighter),
    qr/ERROR:  53200: training needs at least 2\d MB of host memory for the first \d+ rows, and 24 MB is allowed/,
    'a source whose bins can never fit is refused as soon as that is known');
like(
    train_with('long_texts', $cpu, %tighter),
    qr/ERROR:  53200: training needs at least \d+ MB of host memory, and 24 MB is allowed/,
    'so is a column whose texts do not fit');

my $elsewhere = PostgreSQL::Test::Utils::tempdir();
$caller->query("CREATE TABLESPACE elsewhere LOCATION '$elsewhere'");
train_with('copies', $cpu, temp_tablespaces => 'elsewhere');
is(scalar(() = glob "$elsewhere/*/pgsql_tmp"), 0, 'a training that fits does not touch temporary space');
train_with('copies', $cpu, %tight, temp_tablespaces => 'elsewhere');
is(scalar(() = glob "$elsewhere/*/pgsql_tmp"), 1, 'one that does not uses temp_tablespaces');
stop();

for my $engine (qw(emulated real)) {
  SKIP: {
        # scripts/run-tests sets BONSAI_EMULATED_INSTALL, and with a GPU BONSAI_LAYERED_INSTALL.
        skip $engine eq 'emulated' ? 'the emulated engine is not offered' : 'there is no GPU', 1
          unless $ENV{ $engine eq 'real' ? 'BONSAI_LAYERED_INSTALL' : 'BONSAI_EMULATED_INSTALL' };
        start($engine, $engine eq 'real' ? undef : $ENV{BONSAI_EMULATED_INSTALL});

        for ([ '80MB', '1GB', 'device|device|f' ],
            [ '20MB', '1GB',  'host|device|f' ],
            [ '20MB', '56MB', 'disk|device|t' ],
            [ '5MB',  '56MB', 'disk|host|t' ])
        {
            my ($gpu, $host, $expected) = @$_;
            is( train_with('copies', '"device_id": 0',
                    'bonsai.max_gpu_memory' => $gpu, 'bonsai.max_host_memory' => $host),
                "$model\n$expected",
                "$engine: $gpu on the GPU and $host on the host give the CPU's model");
        }
        stop();
    }
}

done_testing();
