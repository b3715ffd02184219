# A training's scan is a SELECT to other transactions, to recovery, and to modules that watch plans.
use strict;
use warnings;

use Bonsai;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('primary', settings => 'client_min_messages = warning');
my ($caller, $other) = map { session($node) } 1 .. 2;

$caller->query(
    q{CREATE FUNCTION rows_seen(source regclass, workers int) RETURNS text LANGUAGE sql AS $$
          SELECT bonsai_describe(bonsai_train(source, 'y',
              jsonb_build_object('n_estimators', 1, 'scan_workers', workers))) ->> 'rows'
      $$;
      CREATE TABLE t (a int, y int) PARTITION BY LIST (a);
      CREATE TABLE t0 PARTITION OF t FOR VALUES IN (0);
      CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
      CREATE VIEW computed AS SELECT a + 1 AS a, y FROM t;
      CREATE PROCEDURE refill() LANGUAGE sql AS
          'DELETE FROM t; INSERT INTO t SELECT i % 2, i FROM generate_series(1, 1000) AS i'});

for ([ 't', 0, 'direct' ], [ 't', 2, 'direct' ], [ 'computed', 2, 'parallel' ], [ 'computed', 0, 'serial' ]) {
    my ($source, $workers, $path) = @$_;
    my $train = "SELECT rows_seen('$source', $workers)";
    my $name = "$path, $workers workers";

    $caller->query('CALL refill(); BEGIN ISOLATION LEVEL REPEATABLE READ; DELETE FROM t WHERE y <= 10');
    $other->query('INSERT INTO t VALUES (0, 2000); BEGIN; DELETE FROM t WHERE y > 900');
    is($caller->query("$train; SELECT bonsai_last_run() ->> 'scan_path'; COMMIT"),
        "990\n$path", "$name: its own changes count, and neither later nor open ones");
    $other->query('ROLLBACK');

    # Each reads what the other then writes, and only the training reads t.
    $caller->query("BEGIN ISOLATION LEVEL SERIALIZABLE; $train");
    $other->query('BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM base;
                   INSERT INTO t VALUES (1, 1); COMMIT');
    like($caller->query('INSERT INTO base VALUES (1, 1, 1, 1); COMMIT'),
        qr/ERROR:  40001/, "$name: the scan takes predicate locks");

    for my $reload ('TRUNCATE t1; INSERT INTO t SELECT 1, i FROM generate_series(1, 500) AS i',
        'ALTER TABLE t ADD rewritten float8 DEFAULT random(); ALTER TABLE t DROP rewritten')
    {
        $other->query("CALL refill(); BEGIN; $reload");
        wait_for_event($node, $caller->begin($train), 'relation');
        $other->query('COMMIT');
        is($caller->result, 1000, "$name: all the rows after a wait for " . $reload =~ s/ .*//r);
    }
}

# A view of a partitioned table, of which the reload locks one partition alone.
$caller->query(
    q{SET client_min_messages = error;
      CREATE VIEW judged AS SELECT a, y % 3 = 0 AS y FROM t;
      CREATE TABLE m AS SELECT bonsai_train('judged', 'y', '{"n_estimators": 1}') AS model});
for (
    [ retraining => q{SELECT outcome <> 'failed', score, rows FROM bonsai_retrain('r', 'judged', 'y', '{"n_estimators": 1}')} ],
    [ thresholds => q{SELECT md5(string_agg(r::text, '')) FROM m, bonsai_thresholds(model, 'judged') AS r} ],
    [ drift => q{SELECT psi FROM m, bonsai_drift(model, 'judged')} ],
    [ report => q{SELECT md5(bonsai_report(model, 'judged')) FROM m} ])
{
    my ($name, $call) = @$_;
    $other->query('CALL refill(); BEGIN; TRUNCATE t1; INSERT INTO t1 SELECT 1, i FROM generate_series(1, 500) AS i');
    wait_for_event($node, $caller->begin($call), 'relation');
    $other->query('COMMIT');
    is($caller->result, $caller->query($call), "$name: the same result behind a reload as after it");
}

$other->query('BEGIN; LOCK t; INSERT INTO t VALUES (0, 1)');
wait_for_event($node, $caller->begin(q{SELECT rows_seen('t', 0)}), 'relation');
$other->query('COMMIT');
is($caller->result, 1000, 'without a rewrite, the snapshot stays that of the calling statement');

SKIP: {
    skip 'auto_explain is not installed', 2 if $caller->query(q{LOAD 'auto_explain'});
    is( $caller->query(
            q{SET auto_explain.log_min_duration = 0; SET auto_explain.log_nested_statements = on;
              SET auto_explain.log_analyze = on; SET auto_explain.log_verbose = on;
              SELECT rows_seen('t', 2), rows_seen('computed', 2)}),
        '1001|1001',
        'a scan can be instrumented');
    like(slurp_file($node->logfile), qr/Custom Scan \(bonsai feed\)/, 'and its plan logged');
}
$_->quit for $caller, $other;

$node->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'backup', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'max_standby_streaming_delay = 0');
$standby->start;

$caller = session($standby);
wait_for_phase($standby, $caller->begin("SELECT bonsai_train('t', 'y', '{$ENDLESS}')"), 'boosting');
my $engine = engine_of($standby, $caller);
$node->safe_psql('postgres', 'TRUNCATE t');
like($caller->result, qr/ERROR:  40001: canceling statement due to conflict with recovery/,
    'a training does not hold up a standby');
is(join(' ', workers_of($standby), grep { is_running($_) } $engine), '', 'and leaves no process');

# Recovery repeats its signal while the engine is being stopped. Before 17, that ends the session.
$caller->vanish;
$caller = session($standby);

my $gate = close_gate($standby);
wait_for_event($standby, $caller->begin(q{SELECT rows_seen('gated', 0)}), 'advisory');
$standby->promote;
$gate->quit;
is($caller->result, 2000, 'a training lasts through a promotion');
$caller->quit;

done_testing();
