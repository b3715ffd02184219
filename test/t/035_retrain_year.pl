# A year of runs on a table that grows and has seasons, with a broken load every few weeks.
use strict;
use warnings;

use Bonsai;
use Bonsai::Loads;
use Test::More;

my $node = start_node('year', settings => "client_min_messages = error\njit = off");
create_world($node, seed => $ENV{BONSAI_SEED} // 1, days => 420, rows_a_day => 25);

# On each clean night, `rival` is the model that a blind schedule would have made live.
$node->safe_psql(
    'postgres', q{
    CREATE TABLE nights (name text, day date, fault text, outcome text, reason text,
                         live_loss float8, rival_loss float8);
    CREATE PROCEDURE run_year(name text, label text, metric text, options jsonb, days int,
                              runs_a_fault int) LANGUAGE plpgsql AS $$
    DECLARE
        first_day CONSTANT date := '2023-01-31';
        kinds text[] := ARRAY(SELECT fault FROM faults WHERE coalesce(needs = label, true));
        today date;
        fault text;
        run bonsai_runs;
        rival bytea;
    BEGIN
        options := options || '{"n_estimators": 12, "max_depth": 3, "learning_rate": 0.4, "threads": 1,
                                "exclude": ["is_test", "basket"]}';
        CALL create_sales(label, true);
        FOR night IN 0 .. 364 / days LOOP
            today := first_day + night * days;
            fault := CASE WHEN (night + 1) % runs_a_fault = 0
                          THEN kinds[1 + night / runs_a_fault % cardinality(kinds)] END;
            IF fault IS NOT NULL OR night % runs_a_fault = 0 THEN
                CALL load_sales(today, fault, days);
            ELSE
                INSERT INTO sales SELECT * FROM truth WHERE day > today - days AND day <= today;
            END IF;
            run := bonsai_retrain(name, 'sales', 'y', options);

            -- A rejected challenger was not refitted on the latest rows.
            IF fault IS NULL AND run.outcome <> 'promoted' AND options -> 'validation' ? 'latest' THEN
                rival := bonsai_train('sales', 'y', options - 'validation');
            ELSIF fault IS NULL THEN
                rival := bonsai_model(name, run.version);
            END IF;
            INSERT INTO nights
            SELECT name, today, fault, run.outcome, run.reason,
                   (bonsai_evaluate(bonsai_model(name), t) -> metric)::float8,
                   (bonsai_evaluate(rival, t) -> metric)::float8
            FROM truth AS t WHERE day > today AND day <= today + days;
            COMMIT;
        END LOOP;
    END $$});

# A random split spares the frequent runs the trial fits of training, which are not what is tested.
my $latest = '"validation": {"latest": "day", "fraction": 0.1}';
for (
    [ 'nightly, by the key', 'amount', 'rmse', '{"split": "random"}', 1, 14 ],
    [ 'every third night, by the latest rows', 'bought', 'logloss', qq{{$latest, "split": "random"}}, 3, 8 ],
    [ 'monthly, with no broken load', 'amount', 'rmse', '{}', 30, 99 ])
{
    my ($name, $label, $metric, $options, $days, $runs_a_fault) = @$_;
    my $nights = sub { $node->safe_psql('postgres', "SELECT $_[0] FROM nights WHERE name = '$name' $_[1]") };

    $node->safe_psql('postgres', "CALL run_year('$name', '$label', '$metric', '$options', $days, $runs_a_fault)");
    if ($days * $runs_a_fault < 365) {
        is( $nights->('count(DISTINCT fault)', ''),
            $node->safe_psql('postgres', "SELECT count(*) FROM faults WHERE coalesce(needs = '$label', true)"),
            "$name: the year has every kind of fault");
        is( $nights->('day, fault, reason', q{AND fault IS NOT NULL AND outcome <> 'failed' AND reason !~ 'looks changed'}),
            '', "$name: every broken night is refused");
    }
    is( $nights->('day, reason', q{AND fault IS NULL AND (outcome = 'failed' OR reason ~ 'looks changed')}),
        '', "$name: no clean night is taken for a broken one");

    my $ratio = $nights->('avg(live_loss) / avg(rival_loss)', '');
    cmp_ok($ratio, '<', 1.1, "$name: the next period's loss is within a tenth of always promoting");
    note "it is $ratio times that, with " . $nights->('count(*)', "AND outcome = 'promoted'") . ' promotions';
}

done_testing();
