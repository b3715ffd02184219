# Runs test/soak/ for BONSAI_SOAK_SECONDS, and kills engines meanwhile.
use strict;
use warnings;

use Bonsai;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

my $seconds = $ENV{BONSAI_SOAK_SECONDS} // 3;
my $pg_config = $ENV{PG_CONFIG} // 'pg_config';
my ($headers, $libraries) = split /\n/, `'$pg_config' --includedir --libdir`;
plan skip_all => "libpq's header is not installed" unless -f "$headers/libpq-fe.h";

my $program = PostgreSQL::Test::Utils::tempdir() . '/soak';
system_or_bail(qw(cc -std=gnu11 -Wall -Wextra -pthread test/soak/soak.c -o), $program,
    "-I$headers", "-L$libraries", "-Wl,-rpath,$libraries", '-lpq');

my $node = start_node(
    'soak', settings => q{
    max_connections = 24
    max_worker_processes = 32
    bonsai.max_jobs = 4
    client_min_messages = warning
    log_statement = none});
$node->safe_psql('postgres', slurp_file('test/soak/setup.sql'));
my $bystander = session($node);

my ($output, $errors) = ('', '');
my $run = IPC::Run::start([ $program, $node->connstr('postgres'), $seconds ], '>', \$output, '2>', \$errors);
srand 1;
while ($run->pumpable) {
    my @engines = map { children_of($_) } workers_of($node);
    kill((qw(KILL SEGV ABRT))[ rand 3 ], $engines[ rand @engines ]) if @engines;
    sleep 0.1;
    $run->pump_nb;
}
ok($run->finish, 'the clients kept their connections');
my %figures = split ' ', $output;
note $output;

is($errors, '', 'the only errors are cancels and killed engines');
cmp_ok($figures{$_}, '>', 0, "some were $_")
  for qw(trained scored deployed saved cancelled killed), $seconds >= 30 ? qw(decided forecast) : ();
is($figures{wrong}, 0, 'no wrong model or prediction');
is($figures{growth_descriptors}, 0, 'no backend gained a descriptor');

# In a short run, a client may first finish some operation after its caches should have filled.
cmp_ok($figures{growth_kilobytes}, '<', $seconds >= 120 ? 2048 : 4096, 'or more memory than its caches take');
is($bystander->query('SELECT count(*) FROM bonsai_progress') . workers_of($node),
    '00', 'the server never restarted, and no job or worker is left');
$bystander->quit;

done_testing();
