# A registry that is moved by logical replication, as the manual describes the cut-over.
use strict;
use warnings;

use Bonsai;
use Bonsai::Registry;
use Test::More;

my $old = start_node('old', settings => "wal_level = logical\nclient_min_messages = error");
my $new = start_node('new', settings => 'client_min_messages = error');
my $retrain = "SET ROLE ann; SELECT id, version, outcome FROM bonsai_retrain('churn', 'customers', 'churned', '$GOOD');";

for my $node ($old, $new) {
    create_customers($node, 'postgres', 'customers');
    $node->safe_psql('postgres', "CREATE ROLE ann; SELECT bonsai_grant_training('ann')");
}
$old->safe_psql('postgres',
    "CREATE PUBLICATION registry FOR TABLE bonsai_registry.names, bonsai_registry.versions, bonsai_registry.runs");
$new->safe_psql('postgres',
    "CREATE SUBSCRIPTION registry CONNECTION '@{[ $old->connstr ]} dbname=postgres' PUBLICATION registry");
$old->safe_psql('postgres', $retrain x 3);
$new->poll_query_until('postgres', 'SELECT count(*) = 3 FROM bonsai_runs JOIN bonsai_models USING (name, version)')
  or die 'the registry did not arrive';
$new->wait_for_subscription_sync($old, 'registry');
$new->safe_psql('postgres', 'DROP SUBSCRIPTION registry');
like(error_of($new, $retrain), qr/permission denied to change model/, 'a name arrives without its owner');

my ($step) = grep { /bonsai_set_owner/ } map { $_->[1] } code_blocks('docs/registry.md');
$new->safe_psql('postgres', $old->safe_psql('postgres', $step));
is($new->safe_psql('postgres', $retrain), '4|4|promoted', 'after the cut-over step, runs go on from the last id');

done_testing();
