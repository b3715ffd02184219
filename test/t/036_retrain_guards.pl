# Each kind of broken load, for each objective and each way of holding rows out. BONSAI_SEED draws
# another table.
use strict;
use warnings;

use Bonsai;
use Bonsai::Loads;
use Test::More;

my $node = start_node('guards', settings => "client_min_messages = error\njit = off");
create_world($node, seed => $ENV{BONSAI_SEED} // 1, days => 60, rows_a_day => 60);
$node->safe_psql(
    'postgres', q{
    CREATE FUNCTION night(name text, today date, options jsonb, fault text DEFAULT NULL)
    RETURNS bonsai_runs LANGUAGE plpgsql AS $$
    BEGIN
        CALL load_sales(today, fault);
        RETURN bonsai_retrain(name, 'sales', 'y', options || '{"n_estimators": 15, "max_depth": 3,
            "learning_rate": 0.3, "threads": 1, "features": ["price", "warmth", "region", "noise"]}');
    END $$});

my %rules = (
    key => '',
    entity => '"validation": {"by": "basket", "fraction": 0.25}',
    latest => '"validation": {"latest": "day", "fraction": 0.1}',
    column => '"validation": {"column": "is_test"}',
    'no key' => '');

# Every objective and every rule, but not every pair unless BONSAI_ALL_PAIRS is set.
my @objectives = (
    [ regression => 'amount', 'no key' ], [ binary => 'bought', 'latest' ],
    [ multiclass => 'size', 'key' ], [ mae => 'amount', 'entity' ],
    [ huber => 'amount', 'column' ], [ quantile => 'amount', 'latest', '"quantile_alpha": 0.9' ],
    [ poisson => 'items', 'key' ], [ gamma => 'amount', 'column' ],
    [ tweedie => 'items', 'no key' ], [ lambdarank => 'grade', 'entity', '"group": "basket"' ]);

for (@objectives) {
    my ($objective, $label, $usual_rule, @more) = @$_;

    for my $rule ($ENV{BONSAI_ALL_PAIRS} ? sort keys %rules : $usual_rule) {
        my $name = "$objective, $rule";
        my $options = '{' . join(', ', qq{"objective": "$objective"}, @more, $rules{$rule} || ()) . '}';
        my $night = sub { "night('$name', date '2023-02-$_[0]', '$options', $_[1])" };
        my $keyed = $rule eq 'no key' ? 'false' : 'true';

        is( $node->safe_psql(
                'postgres', qq{
                CALL create_sales('$label', $keyed);
                SELECT outcome FROM @{[ $night->(10, 'NULL') ]};
                SELECT reason FROM @{[ $night->(11, 'NULL') ]} WHERE outcome = 'failed' OR reason ~ 'looks changed'}),
            'promoted',
            "$name: a day's growth is no fault");
        is( $node->safe_psql(
                'postgres', qq{
                SELECT fault, outcome, r.reason FROM faults AS f, @{[ $night->(12, 'fault') ]} AS r
                WHERE coalesce(needs = '$label', true) AND (outcome = 'promoted' OR r.reason !~ f.reason)}),
            '',
            "$name: each broken load is refused for its own reason");
        unlike($node->safe_psql('postgres', 'SELECT outcome, reason FROM ' . $night->(28, 'NULL')),
            qr/^failed|looks changed/, "$name: and the repaired source is not");
    }
}

done_testing();
