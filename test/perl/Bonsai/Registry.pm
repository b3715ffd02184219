# What the tests of the registry, its schedules and its client share.
package Bonsai::Registry;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Utils;

our @EXPORT = qw(create_customers has_pg_cron code_blocks last_run wait_until_blocked $GOOD $WEAK $SHUFFLE);

our $GOOD = '{"n_estimators": 30, "max_depth": 2}';
our $WEAK = '{"n_estimators": 2, "max_depth": 2}';
our $SHUFFLE = 'SET churned = hashint4(-id) > 0';

sub create_customers
{
    my ($node, $dbname, $table) = @_;
    $node->safe_psql(
        $dbname, qq{
        CREATE TABLE $table (id int PRIMARY KEY, a int, b int, note text, churned boolean);
        INSERT INTO $table
        SELECT i, i % 11, i % 13, 'old', i % 11 + i % 13 + hashint4(i) % 5 > 11
        FROM generate_series(1, 3000) AS i;
        GRANT SELECT ON $table TO PUBLIC});
    return;
}

sub has_pg_cron
{
    chomp(my $pkglibdir = `pg_config --pkglibdir`);
    return -f "$pkglibdir/pg_cron.so";
}

# The fenced blocks of a page of the manual, in order, each as [language, text].
sub code_blocks
{
    my @parts = slurp_file($_[0]) =~ /^```(\w+)\n(.*?)^```$/msg;
    return map { [ @parts[ 2 * $_, 2 * $_ + 1 ] ] } 0 .. @parts / 2 - 1;
}

sub last_run
{
    my ($node, $name, $columns) = @_;
    return $node->safe_psql('postgres',
        "SELECT $columns FROM bonsai_runs WHERE name = '$name' ORDER BY id DESC LIMIT 1");
}

# Until the session waits for a lock, which may be close_gate's.
sub wait_until_blocked
{
    my ($node, $session) = @_;
    $node->poll_query_until('postgres',
        "SELECT count(*) > 0 FROM pg_locks WHERE pid = $session->{pid} AND NOT granted")
      or die 'timed out waiting for the session to block';
    return;
}

1;
