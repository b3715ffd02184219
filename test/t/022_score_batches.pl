# Scoring in batches where it takes new connections, workers or a second session.
use strict;
use warnings;

use Bonsai;
use Test::More;

my $node = start_node('batches', settings => "jit = off\nclient_min_messages = error\n");
sub sql { return $node->safe_psql($_[1] // 'postgres', $_[0]) }

sql(q{
    CREATE TABLE t AS SELECT row_number() OVER () AS id, a, b, noise, y, NULL::float8 AS risk
                      FROM base, generate_series(1, 5);
    CREATE TABLE models AS
    SELECT trees, bonsai_train('base', 'y', jsonb_build_object('n_estimators', trees, 'max_depth', 6)) AS m
    FROM unnest('{20, 300}'::int[]) AS trees;
    CREATE VIEW small AS SELECT m FROM models WHERE trees = 20;
    SELECT bonsai_save('of' || trees, m) FROM models;
    ANALYZE});

my $off = 'SET bonsai.batch_scoring = off;';
my $batched = qr/BonsaiBatch.*Batched Calls: [1-9]/s;
my $digest = 'SELECT sum(hashfloat8(bonsai_predict(m, t))) FROM t, small';

like(sql("EXPLAIN ANALYZE $_"), $batched, "a connection's first query is batched: $_")
  for $digest, 'SELECT bonsai_evaluate(m, t) FROM t, small',
  'CREATE TABLE scores AS SELECT id, bonsai_predict(m, t) FROM t, small';

my $copy = 'COPY (SELECT id, bonsai_predict(m, t) FROM t, small) TO STDOUT';
ok(sql($copy) eq sql("$off $copy"), 'COPY gives the same rows');

my $parallel = 'SET min_parallel_table_scan_size = 0;
                SET parallel_leader_participation = off;';
like(sql("$parallel EXPLAIN ANALYZE $digest"), qr/Workers Launched: 2.*$batched/s, 'workers use blocks');
is(sql("$parallel $digest"), sql("$off $digest"), 'and give the same scores');

# The leader is nearly always attempting a row when the worker's error reaches it.
my $fails = q{SET min_parallel_table_scan_size = 0; SET max_parallel_workers_per_gather = 1;
              SELECT pg_backend_pid() AS leader \gset
              CREATE OR REPLACE FUNCTION is_leader(int) RETURNS int LANGUAGE plpgsql STABLE PARALLEL SAFE
                  AS 'BEGIN RETURN ($1 = pg_backend_pid())::int; END';
              SELECT sum(bonsai_predict(m, ROW(a, b, length(md5(repeat(id::text, 9999)))))
                         / is_leader(:leader)) FROM t, small};
like(error_of($node, $fails), qr/22012: division by zero/, "a worker's error is not taken for a row's");

# The row that fails is attempted in compiled code.
my $guarded = 'SELECT sum(hashfloat8(CASE WHEN id <> 9000 THEN
                   bonsai_predict(m, ROW(a, b + 1 / (id - 9000), noise)) END)) FROM t, small';
is(sql("SET jit = on; SET jit_above_cost = 0; $guarded"), sql("$off $guarded"), 'JIT gives the same scores');

# The planner's cost
for my $model ('m', '(SELECT m FROM models WHERE trees = TREES)', q{bonsai_model('ofTREES')}) {
    my ($light, $heavy) = map {
        sql("EXPLAIN SELECT bonsai_predict($model, t) FROM t, models WHERE trees = TREES" =~ s/TREES/$_/gr)
          =~ /\.\.([\d.]+) rows/
    } 20, 300;
    cmp_ok($heavy, '>', $light * 1.1, "a larger model costs more as $model");
}

my $workers = q{SET min_parallel_table_scan_size = '800kB';
                CREATE TEMP TABLE huge AS SELECT repeat('x', 2000000)::bytea AS m;
                SELECT m FROM huge \gset
                EXPLAIN SELECT sum(bonsai_predict(MODEL, t)) FROM t};
unlike(sql($workers =~ s/MODEL/bonsai_model('of20')/r), qr/Gather/, 'a small table has no workers');
like(sql($workers =~ s/MODEL/:'m'/r), qr/Gather/, 'unless its model is heavy');

# 10,000 rows of this model count as 244 pages, where PostgreSQL's own rule would give 4 workers.
my $heavy = $workers =~ s/MODEL/:'m'/r =~ s/'800kB'/5; SET max_parallel_workers_per_gather = 9/r;
like(sql($heavy), qr/Workers Planned: 9/, 'workers grow in proportion to the scoring');
like(sql("BEGIN; ALTER TABLE t SET (parallel_workers = 3); $heavy"),
    qr/Workers Planned: 3/, "within the table's own setting");

# A row is changed after the node has read it, and is checked and scored again.
my ($writer, $scorer) = (session($node), session($node));
my $score = 'bonsai_predict((TABLE small), t)';
for my $statement (
    "UPDATE t SET risk = $score WHERE b >= 0",
    "MERGE INTO t USING small ON b >= 0 AND bonsai_predict(m, t) > -99
     WHEN MATCHED THEN UPDATE SET risk = bonsai_predict(m, t)",
    "CREATE TABLE locked AS SELECT id, $score AS risk FROM t WHERE b >= 0 FOR UPDATE")
{
    my ($command) = $statement =~ /(MERGE|FOR UPDATE|UPDATE)/;
    my $results = $command eq 'FOR UPDATE' ? 'locked' : 't';

    sql('UPDATE t SET risk = NULL, b = abs(b)');
    $writer->query('BEGIN; UPDATE t SET a = 9 - a WHERE id = 8000; UPDATE t SET b = -1 WHERE id = 8010');
    $scorer->begin("EXPLAIN ANALYZE $statement");
    wait_for_event($node, $scorer, 'transactionid');
    $writer->query('COMMIT');
    like($scorer->result, $batched, "$command is batched");
    is( sql("$off SELECT id FROM t LEFT JOIN $results AS r USING (id) WHERE r.risk IS DISTINCT FROM $score"),
        8010, 'and follows a concurrent update');
}

# The filter passes no row, so the node never returns to its parent.
$scorer->begin("SELECT FROM generate_series(1, 1e5) AS i,
                LATERAL (SELECT FROM t WHERE bonsai_predict((TABLE small), t) < -i OFFSET 0) AS s");
$node->poll_query_until('postgres',
    "SELECT pg_cancel_backend(pid) FROM pg_stat_activity
     WHERE pid = $scorer->{pid} AND state = 'active' AND query_start < now() - interval '0.1 s'");
like($scorer->result, qr/57014/, 'a query can be cancelled within a block');
is($scorer->query($digest), sql("$off $digest"), 'and the session scores on');
$_->quit for $writer, $scorer;

# Without the support function, the library is loaded only when a query first runs.
sql('CREATE DATABASE old');
my $model = sql('TABLE small');
sql(qq{CREATE EXTENSION bonsai VERSION '1.0';
       CREATE TABLE small AS SELECT '$model'::bytea AS m;
       CREATE TABLE t AS SELECT i % 10 AS a, i % 13 AS b, i AS noise FROM generate_series(1, 5000) AS i},
    'old');
my ($first, $second, @plan) = split /\n/, sql("$digest; $digest; EXPLAIN ANALYZE $digest", 'old');
like("@plan", $batched, 'a database at 1.0 is batched from its second query on');
is($second, $first, 'with the same scores');

done_testing();
