# On generated tables, the call with no options does well on later rows, and its stored score says so.
# BONSAI_PROPERTY_TABLES sets how many have some structure; twice as many are independent.
use strict;
use warnings;

use Bonsai;
use PostgreSQL::Test::Utils;
use Test::More;

my $count = $ENV{BONSAI_PROPERTY_TABLES} // 28;
my $node = start_node('honest', settings => 'client_min_messages = error');

$node->safe_psql('postgres', slurp_file('test/honest/tables.sql'));
$node->safe_psql('postgres', "CALL try_table($_, false)") for 1 .. $count;
$node->safe_psql('postgres', "CALL try_table(1000 + $_, true)") for 1 .. 2 * $count;

sub tables_where
{
    return $node->safe_psql('postgres', "SELECT outcomes FROM outcomes WHERE $_[0]");
}

sub share_where
{
    my ($condition, $among) = @_;
    return $node->safe_psql('postgres', "SELECT avg(($condition)::int) FROM outcomes WHERE $among");
}

is(tables_where('actual > 1.03 * constant'), '', 'no model is over 3% worse than a constant');
# A trend can make the next period harder than any before it, for a constant too.
is(tables_where('stored < actual * 2 / 3'), '', 'no stored score is far below the actual one');
cmp_ok(share_where('stored / actual BETWEEN 0.8 AND 1.25', 'true'),
    '>=', 0.9, 'nearly all stored scores are near the actual ones');
cmp_ok(share_where("findings <> '{}'", 'is_independent'),
    '<=', 0.05, 'at most one independent table in twenty gets a finding');
is(tables_where("findings && '{entities:product}'"), '', 'a product is never taken for an entity');
is(tables_where("((r).copies > 1) <> (findings && '{copies}')"), '', 'copies are found, and only they');
for my $type (qw(text bigint uuid numeric)) {
    cmp_ok(share_where("findings && '{entities:customer}'", "(r).key_type = '$type'"),
        '>=', 0.5, "entities with a $type key are found");
}
done_testing();
