# What the TAP tests share: servers with the extension, and ways to watch a training from outside.
package Bonsai;

use strict;
use warnings;

use Exporter 'import';
use File::Basename qw(basename);
use File::Copy qw(cp);
use File::Path qw(make_path);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Time::HiRes qw(usleep);

use Bonsai::Session;

our @EXPORT = qw(start_node private_install session error_of wait_until wait_for_phase
  workers_of children_of engine_of is_running close_gate wait_for_event holdings read_if_present
  $ENDLESS);

# Options under which boosting goes on until it is stopped.
our $ENDLESS = '"n_estimators": 100000, "learning_rate": 0.0001, "max_depth": 10, "threads": 1';

# start_node(NAME, settings => TEXT, init => [...], install_path => PATH)
#
# Its database has the table `base`, and the view `gated` of the same rows, whose scan waits
# for as long as a session of close_gate's lasts.
sub start_node
{
    my ($name, %given) = @_;
    my $node = PostgreSQL::Test::Cluster->new($name, install_path => $given{install_path});

    $node->init(allows_streaming => 1, extra => $given{init} // []);
    $node->append_conf('postgresql.conf',
        "max_connections = 20\nmax_worker_processes = 16\nshared_buffers = 16MB\n"
          . ($given{settings} // ''));
    $node->start;
    $node->safe_psql(
        'postgres', q{
        CREATE EXTENSION bonsai;
        CREATE TABLE base AS
        SELECT (i % 10)::float8 AS a, (i * 7 % 13)::float8 AS b, hashint4(i) AS noise,
               i % 10 + hashint4(-i) % 5 AS y
        FROM generate_series(1, 2000) AS i;
        CREATE FUNCTION gate() RETURNS boolean LANGUAGE plpgsql AS
            'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN true; END';
        CREATE VIEW gated AS SELECT * FROM base WHERE gate();
        GRANT SELECT ON base, gated TO PUBLIC});
    return $node;
}

# A copy of the installation in which a test may replace bonsai's files, which are links: its
# install_path, the engine, and the folder of scripts.
sub private_install
{
    my $root = PostgreSQL::Test::Utils::tempdir_short();
    my ($bindir, $pkglibdir, $sharedir) = split /\n/, `pg_config --bindir --pkglibdir --sharedir`;

    for my $folder ($bindir, $pkglibdir, $sharedir, "$sharedir/extension") {
        make_path("$root$folder");
        for my $entry (grep { $_ ne "$sharedir/extension" } glob "$folder/*") {
            # These find the rest of the installation from their own real path.
            my $real = basename($entry) =~ /^(postgres|initdb|pg_ctl|pg_config)$/;
            ($real ? cp($entry, "$root$entry") : symlink($entry, "$root$entry"))
              or die "could not mirror $entry: $!";
        }
    }
    return ("$root$bindir/..", "$root$pkglibdir/bonsai-engine", "$root$sharedir/extension");
}

sub session
{
    return Bonsai::Session->new(@_);
}

sub close_gate
{
    my $keeper = session(@_);
    $keeper->query('SELECT pg_advisory_lock(1)');
    return $keeper;
}

# The notices and errors of a statement, with their SQLSTATEs.
sub error_of
{
    my ($node, $sql, %options) = @_;
    return ($node->psql('postgres', "\\set VERBOSITY verbose\n$sql", %options))[2];
}

sub wait_until
{
    my ($what, $condition) = @_;
    for (1 .. 50 * $PostgreSQL::Test::Utils::timeout_default) {
        my $result = $condition->();
        return $result if $result;
        usleep(20_000);
    }
    die "timed out waiting until $what";
}

sub wait_for_phase
{
    my ($node, $session, $phase, $condition) = @_;
    $node->poll_query_until('postgres',
            "SELECT count(*) > 0 FROM bonsai_progress WHERE pid = $session->{pid} "
          . "AND phase = '$phase' AND "
          . ($condition // 'true'))
      or die "timed out waiting for phase $phase";
    return;
}

sub wait_for_event
{
    my ($node, $session, $event) = @_;
    $node->poll_query_until('postgres',
        "SELECT wait_event = '$event' FROM pg_stat_activity WHERE pid = $session->{pid}")
      or die "the session never waited for $event";
    return;
}

sub read_if_present
{
    open my $file, '<', $_[0] or return '';
    local $/;
    return <$file> // '';
}

sub children_of
{
    my ($parent) = @_;
    return grep { read_if_present("/proc/$_/stat") =~ /\) \S $parent / }
      map { m{(\d+)$} } glob '/proc/[0-9]*';
}

# The server's bonsai workers, or the one that works for a session.
sub workers_of
{
    my ($node, $session) = @_;
    my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;
    my $caller = $session ? $session->{pid} : '\d+';
    return grep { read_if_present("/proc/$_/cmdline") =~ /bonsai worker for PID $caller\b/ }
      children_of($postmaster);
}

sub engine_of
{
    my ($node, $session) = @_;
    return wait_until('the engine runs',
        sub { (map { children_of($_) } workers_of($node, $session))[0] });
}

# What a session holds that a training may have left: pipes, the ring, locks, a worker, a progress row.
sub holdings
{
    my ($node, $session) = @_;
    my $pid = $session->{pid};
    return join ' ', (grep { /^pipe:|memfd/ } map { readlink // '' } glob "/proc/$pid/fd/*"),
      read_if_present("/proc/$pid/maps") =~ /(bonsai-ring)/, workers_of($node, $session),
      $session->query(
        "SELECT phase FROM bonsai_progress WHERE pid = $pid
         UNION ALL SELECT locktype FROM pg_locks WHERE pid = $pid AND locktype = 'advisory'");
}

# An orphan stays a zombie where nothing reaps it, as in many containers.
sub is_running
{
    return read_if_present("/proc/$_[0]/stat") =~ /\) [^Z] /;
}

1;
