# Real pg_cron fires by the minute, so every case is set up for one and the same tick.
# Suite: pg_cron
use strict;
use warnings;

use Bonsai;
use Bonsai::Registry;
use Test::More;

plan skip_all => 'pg_cron is not installed' unless has_pg_cron();

my $node = start_node('cron', settings => "shared_preload_libraries = 'pg_cron'\n");
$node->append_conf('postgresql.conf', "cron.host = '" . $node->host . "'");
$node->restart;
my $quote = "it's \\\"odd\"; --";
(my $literal = $quote) =~ s/'/''/g;

create_customers($node, 'postgres', $_) for qw(customers shuffled emptied dropped private);
$node->safe_psql(
    'postgres', q{
    CREATE ROLE ann LOGIN;
    SELECT bonsai_grant_training('ann');
    CREATE VIEW slow AS SELECT * FROM customers WHERE gate();
    GRANT SELECT ON slow TO ann;
    CREATE DATABASE elsewhere});

my $schedule = "SET ROLE ann; SELECT bonsai_schedule('good', '0 0 1 1 *', 'customers', 'churned'";
like(error_of($node, "$schedule)"), qr/55000: bonsai_schedule needs.*CREATE EXTENSION pg_cron.*crontab/s,
    'without pg_cron, the ways out are named');
$node->safe_psql('postgres', 'CREATE EXTENSION pg_cron');
like(error_of($node, "$schedule)"), qr/GRANT USAGE ON SCHEMA cron TO ann/, 'so is the missing grant');
$node->safe_psql('postgres', 'GRANT USAGE ON SCHEMA cron TO ann');
like(error_of($node, "$schedule, '{\"max_dept\": 1}')"), qr/max_depth/, 'options are checked at once');
like(error_of($node, $schedule =~ s/0 0 1 1 \*/nightly/r . ')'), qr/invalid schedule/, 'and the schedule');
like(
    error_of($node, "CREATE TEMP TABLE t AS TABLE base; SELECT bonsai_schedule('t', '* * * * *', 't', 'y')"),
    qr/temporary/, 'a temporary source is refused');
like(
    ($node->psql('elsewhere', q{
        CREATE EXTENSION bonsai; CREATE TABLE t (x int, y int);
        SELECT bonsai_schedule('t', '* * * * *', 't', 'y')}))[2],
    qr/another database.*bonsai_retrain\('t'.*cron.schedule_in_database/s,
    'in another database, the command is given');

# Each name, with its source and the options of its first version.
my %cases = (
    good => [ 'customers', $WEAK ],
    $literal => [ 'customers', $WEAK ],
    long => [ 'customers', $WEAK ],
    map { $_ => [ $_, $GOOD ] } qw(shuffled emptied dropped private));
my ($first_versions, $schedules) = ('', '');
while (my ($name, $case) = each %cases) {
    $first_versions .= "SELECT bonsai_retrain('$name', '$case->[0]', 'churned', '$case->[1]');";
    $schedules .= "SELECT bonsai_schedule('$name', '* * * * *', '$case->[0]', 'churned', '$GOOD');";
}
$node->safe_psql(
    'postgres', qq{
    SET ROLE ann; $first_versions RESET ROLE;
    UPDATE customers SET note = 'new';
    UPDATE shuffled $SHUFFLE;
    TRUNCATE emptied});

my $gate = close_gate($node);
my $long = session($node);
$long->begin(qq{SELECT outcome FROM bonsai_retrain('long', 'slow', 'churned', '$GOOD')});
wait_until_blocked($node, $long);

$node->safe_psql(
    'postgres', qq{
    BEGIN;
    SELECT bonsai_schedule('good', '0 0 1 1 *', 'customers', 'churned');
    $schedule); $schedules RESET ROLE;
    DROP TABLE dropped;
    REVOKE SELECT ON private FROM PUBLIC;
    COMMIT});
is($node->safe_psql('postgres', 'SELECT username, schedule, count(*) FROM cron.job GROUP BY 1, 2'),
    'ann|* * * * *|7', 'a name has one job, which is its last scheduler\'s');

for (1 .. 150) {
    last if $node->safe_psql('postgres', 'SELECT count(*) FROM bonsai_runs WHERE scheduled') >= 7;
    sleep 1;
}

# When the long run ends, pg_cron would fire the command again for each tick that it had saved up.
my $command = $node->safe_psql('postgres', "SELECT command FROM cron.job WHERE jobname = 'bonsai:long'");
is(last_run($node, 'long', 'outcome, reason'), 'skipped|another run of this model is in progress',
    'a tick during a run is skipped and logged');
$gate->quit;
like($long->result, qr/^promoted/m, 'that run goes on');
is($node->safe_psql('postgres', "$command; $command"), "skipped\nskipped", 'replayed ticks are skipped');
is(last_run($node, 'long', 'reason'), 'this tick was queued behind a run', 'and logged');
like($long->query(qq{SELECT outcome FROM bonsai_retrain('long', 'customers', 'churned', '$GOOD')}),
    qr/^promoted/m, 'a call by hand still runs');
$long->quit;

is(last_run($node, $_, 'outcome, comparison, run_by, scheduled'), 'promoted|same rows|ann|t',
    'a good challenger is promoted, as the role that scheduled it')
  for 'good', $literal;
is( $node->safe_psql(
        'postgres', q{
        SELECT count(DISTINCT rows), max(score) - max(live_score) BETWEEN -1e-9 AND 1e-9
        FROM bonsai_runs WHERE name = 'good'}),
    '1|t',
    'with every row updated, the live model is scored on the rows of its first day');
like(last_run($node, 'shuffled', 'outcome, score < live_score, reason'),
    qr/^rejected\|t\|the data looks changed/, 'one from corrupted labels wins and is rejected');
like(last_run($node, 'emptied', 'outcome, reason'), qr/^failed\|.*no rows/, 'a failure is logged');
like(last_run($node, 'dropped', 'outcome, reason'), qr/^failed\|.*not exist/, 'also a lost source');
like(last_run($node, 'private', 'outcome, reason'), qr/^failed\|permission denied/, 'and a lost grant');
is( $node->safe_psql(
        'postgres', q{
        SELECT string_agg(name || version, ' ' ORDER BY name) FROM bonsai_models
        WHERE name IN ('shuffled', 'emptied', 'dropped', 'private') AND (live OR name <> 'shuffled')}),
    'dropped1 emptied1 private1 shuffled1',
    'none of which changes the live model');

is( $node->safe_psql(
        'postgres', q{
        SET ROLE ann;
        SELECT bonsai_unschedule('good'), bonsai_unschedule('good'), bonsai_drop('long');
        SELECT count(*) FROM cron.job}),
    "t|f|\n5",
    'unscheduling and dropping end the job');

my ($repair) = grep { /DELETE FROM cron.job/ } map { $_->[1] } code_blocks('docs/registry.md');
is( $node->safe_psql(
        'postgres', qq{
        BEGIN;
        SELECT bonsai_schedule('good', '0 0 1 1 *', 'customers', 'churned') > 0;
        ALTER ROLE ann RENAME TO anne;
        $repair
        COMMIT;
        SELECT jobname FROM cron.job}),
    "t\nbonsai:good",
    'the manual\'s statement removes the jobs of a renamed role, and no others');

done_testing();
