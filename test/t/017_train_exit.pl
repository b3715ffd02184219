# A session with temporary tables that ends in mid-training. PostgreSQL's exit callback for them
# frees the query's memory, and runs before or after ours according to which came into use first.
use strict;
use warnings;

use Bonsai;
use Test::More;

# With glibc, memory that has been freed is overwritten.
$ENV{MALLOC_PERTURB_} = 165;

my $node = start_node('exit', settings => 'client_min_messages = warning');
my $create = 'CREATE TEMPORARY TABLE scratch (x int)';
my $quick = q{SELECT length(bonsai_train('base', 'y', '{"n_estimators": 2}')) > 0};
my $bystander = session($node);

for ([ 'table first', "$create; $quick" ], [ 'training first', "$quick; $create" ]) {
    my ($order, $history) = @$_;
    my $caller = session($node);

    $caller->query($history);
    wait_for_phase($node, $caller->begin("SELECT bonsai_train('base', 'y', '{$ENDLESS}')"), 'boosting');

    my $engine = engine_of($node, $caller);
    $bystander->query("SELECT pg_terminate_backend($caller->{pid})");
    like($caller->result, qr/FATAL:  57P01/, "$order: the session is terminated");
    wait_until('the session ends', sub { !is_running($caller->{pid}) });
    ok(!is_running($engine), 'its engine has ended');
    is($bystander->query($quick), 't', 'and another session goes on');
    $caller->quit;
}
$bystander->quit;

done_testing();
