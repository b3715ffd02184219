# Training on a server that is short of shared memory, descriptors, /dev/shm or temporary disk.
use strict;
use warnings;

# Small file systems are mounted where only this test sees them, if the system allows that.
BEGIN {
    my $privately = 'unshare --user --map-current-user --mount --keep-caps';
    if (!$ENV{BONSAI_OWN_MOUNTS} && system("$privately mount -t tmpfs none /dev/shm 2>/dev/null") == 0) {
        $ENV{BONSAI_OWN_MOUNTS} = 1;
        exec split(' ', $privately), $^X, $0;
    }
}

use Bonsai;
use PostgreSQL::Test::Utils;
use Test::More;

sub mount
{
    my ($folder, $size) = @_;
    mkdir $folder;
    system_or_bail('mount', '-t', 'tmpfs', '-o', "size=$size", 'none', $folder);
    return;
}

# Docker's /dev/shm, with less room left than the ring of a scan takes.
if ($ENV{BONSAI_OWN_MOUNTS}) {
    mount('/dev/shm', '64m');
    system_or_bail(qw(fallocate -l 59MiB /dev/shm/taken));
}
system_or_bail('prlimit', "--pid=$$", '--nofile=100');

my $node = start_node('scarce',
    settings => "client_min_messages = warning\nmax_locks_per_transaction = 64\nwork_mem = 64kB");
my $caller = session($node);
my $rows = q{SELECT bonsai_describe(bonsai_train('%s', 'y', '{"n_estimators": 1%s}')) -> 'rows'};

like(
    $caller->query('SELECT count(pg_advisory_xact_lock(i)) FROM generate_series(1, 100000) AS i'),
    qr/53200: out of shared memory/,
    'the lock table takes the slack in shared memory');
is($caller->query(sprintf $rows, 'base', ''), 2000, 'and training goes on without its progress row');
$caller->quit;
$node->restart;
$caller = session($node);
my $held = holdings($node, $caller);

# The open files of these partitions take every descriptor that PostgreSQL allows itself.
$caller->query(
    q{CREATE TABLE parted (a int, y int) PARTITION BY LIST (a);
      SELECT format('CREATE TABLE part%s PARTITION OF parted FOR VALUES IN (%1$s)', i)
      FROM generate_series(1, 120) AS i \gexec
      INSERT INTO parted SELECT i, i FROM generate_series(1, 120) AS i;
      CREATE VIEW inner_training AS
      SELECT * FROM parted WHERE a < 120 OR bonsai_train('parted', 'y', '{"n_estimators": 1}') > '';
      CREATE VIEW outer_training AS
      SELECT * FROM parted WHERE a < 120 OR bonsai_train('inner_training', 'y', '{"n_estimators": 1}') > ''});
is($caller->query(sprintf $rows, 'outer_training', ''), 120, 'trainings within trainings, on few descriptors');

# Rows wait on disk until an array shows its length.
$caller->query(
    q{CREATE VIEW late AS SELECT CASE i WHEN 50000 THEN ARRAY[1] END AS x, i AS y
                          FROM generate_series(1, 200) AS a, generate_series(0, 249) AS b,
                               LATERAL (SELECT b * 200 + a) AS s (i);
      CREATE TABLE wide AS SELECT array_fill(a, ARRAY[1000]) AS x, y FROM base;
      CREATE TABLE later AS SELECT * FROM late ORDER BY y});
my $spill = sprintf $rows, 'later', '';
like($caller->query("BEGIN; SET LOCAL temp_file_limit = 100; $spill; ROLLBACK"),
    qr/^.*ERROR:  53400: temporary file size exceeds/, 'temp_file_limit');

SKIP: {
    skip 'this user may not mount file systems of its own', 3 unless $ENV{BONSAI_OWN_MOUNTS};
    my $folder = $node->data_dir . '/base/pgsql_tmp';

    mount($folder, '128k');
    like($caller->query($spill), qr/^.*ERROR:  53100: could not write to file .*pgsql_tmp/,
        'a full temporary disk');
    like(
        $caller->query(
            q{BEGIN; SET LOCAL bonsai.max_host_memory = '12MB';} . sprintf($rows, 'wide', '') . '; ROLLBACK'),
        qr/^.*ERROR:  53100: could not write a temporary file .*pgsql_tmp": No space left/,
        'and one that the engine fills');
    system_or_bail('umount', $folder);

    is( $caller->query(
            sprintf($rows, 'wide', ', "scan_workers": 2') . q{; SELECT bonsai_last_run() -> 'scan_workers'}),
        "2000\n2",
        'a parallel scan of 16 MB needs no room in /dev/shm');
}
is($caller->query('SELECT * FROM pg_ls_tmpdir()') . holdings($node, $caller),
    $held, 'no file or anything else is left');
is($caller->query($spill), 50000, 'with room, the same training works');
$caller->quit;

done_testing();
