# A coordinator and two workers of Citus's, where it is installed.
use strict;
use warnings;

use JSON::PP;
use List::Util qw(max);
use PostgreSQL::Test::Utils;
use Test::More;

use Bonsai;
use Bonsai::Shards;

my ($libraries) = run_command([qw(pg_config --pkglibdir)]);
plan skip_all => 'Citus is not installed' unless -f "$libraries/citus.so";

my ($coordinator, @workers) =
  map { start_server($_, "shared_preload_libraries = 'citus, bonsai'\ncitus.shard_count = 4\n") }
  qw(coordinator worker0 worker1);
sub sql { return $coordinator->safe_psql('postgres', $_[0]) }

$_->safe_psql('postgres', 'CREATE EXTENSION citus') for $coordinator, @workers;
sql("SELECT citus_set_coordinator_host('127.0.0.1', " . $coordinator->port . ')');
sql("SELECT citus_add_node('127.0.0.1', " . $_->port . ')') for @workers;
sql(qq{
    CREATE EXTENSION bonsai;
    $TYPES;
    CREATE TABLE plain ($COLUMNS);
    INSERT INTO plain $ROWS;
    CREATE TABLE sharded ($COLUMNS);
    SELECT create_distributed_table('sharded', 'id');
    INSERT INTO sharded TABLE plain;
    ANALYZE sharded;
    CREATE TABLE cities AS SELECT DISTINCT city, ascii(right(city, 1)) AS code FROM plain;
    CREATE ROLE analyst LOGIN;
    SELECT bonsai_grant_training('analyst')});
sql("CREATE VIEW ${_}_view AS
     SELECT y > 5 AS high, mood, (id % 4)::real AS grade, id / 20 AS query, y, real_2, real_1, city, id,
            price, id % 2 = 1 AS odd
     FROM $_ WHERE id > 5") for qw(plain sharded);

# The results of a query over the distributed table T, and over the plain one.
sub on_both
{
    my ($query) = @_;
    return map { sql($query =~ s/\bT(?=\b|_view)/$_/gr) } qw(sharded plain);
}

sub is_as_plain
{
    my ($query, $name) = @_;
    my ($sharded, $plain) = on_both($query);
    return is($sharded, $plain, $name);
}

# Training
my $train = "SELECT md5(bonsai_train('T', 'y', '$OPTIONS'))";
my $numbers = 'real_1, real_2, real_3, real_4, y';
is_as_plain($train, 'a distributed table gives the bytes of a plain one');
is_as_plain("SET bonsai.pack_rows = off; $train", 'also when rows are not packed');
is_as_plain(digest_query($_->[1]), "the same bytes with $_->[0]")
  for ['a view', 'TABLE T_view'],
  ['a join with a local table', "SELECT $numbers, code FROM T JOIN cities USING (city)"],
  ['one shard', "SELECT $numbers FROM T, generate_series(1, 3) WHERE id = 9"],
  ['an order and a limit', "SELECT $numbers FROM T ORDER BY id LIMIT 1500"];
is_as_plain("BEGIN; UPDATE T SET y = -y WHERE id % 3 = 0; $train; ROLLBACK",
    'and with uncommitted changes');

$train =~ s/'T'/'sharded'/;
sql("CREATE VIEW numbers AS SELECT $numbers FROM sharded WHERE id > 5");
like(
    log_of_statement($workers[1], $coordinator, digest_query('TABLE numbers')),
    qr/execute <unnamed>: SELECT public\.bonsai_pack\('real'/,
    'the shards pack their rows, under a view too');

like(error_of($coordinator, "SET ROLE analyst; $train"), qr/42501/, 'training needs SELECT');
sql(q{GRANT SELECT ON sharded TO analyst;
      ALTER TABLE sharded ENABLE ROW LEVEL SECURITY;
      CREATE POLICY odd ON sharded USING (id % 2 = 1)});
is( sql("SET ROLE analyst; $train"),
    sql(digest_query('SELECT * FROM plain WHERE id % 2 = 1')),
    'and row policies hold');

# Scoring
my %models = (
    value => [y => '"features": ["real_1", "real_2", "city"]'],
    binary => [high => '"features": ["real_1", "city"], "class_weight": "balanced", "threshold": 0.3'],
    rate => [grade => '"features": ["real_1", "y"], "exposure": "id", "intervals": true'],
    lifetime => [price => '"features": ["real_1", "city"], "event": "odd"'],
    classes => [mood => '"features": ["grade", "y"]'],
    ranking => [grade => '"features": ["real_1", "y"], "group": "query"']);
while (my ($name, $model) = each %models) {
    my ($label, $options) = @$model;
    sql(qq{SELECT bonsai_save('$name',
                              bonsai_train('sharded_view', '$label', '{$options, "n_estimators": 9}'))});
}

my $score = q{bonsai_predict(bonsai_model('value'), t)};
is_as_plain($_->[1], "the same scores with $_->[0]")
  for ['a table', "SELECT id, $score FROM T AS t ORDER BY id"],
  ['one shard', "SELECT $score FROM T AS t WHERE id = 42"],
  ['a condition', "SELECT count(*) FROM T AS t WHERE $score > 5"],
  ['a view', "SELECT id, $score FROM T_view AS t ORDER BY 2, 1 LIMIT 9"],
  [
    'a parameter, and columns in another order',
    "SELECT bonsai_model('value') AS model \\gset
     PREPARE q AS WITH t AS (SELECT real_2, real_1, city FROM T)
                  SELECT bonsai_predict(\$1, t) FROM t ORDER BY 1;
     EXECUTE q(:'model')"
  ],
  [
    'a model for each row',
    "WITH m AS MATERIALIZED (SELECT name, bonsai_model(name) AS model FROM bonsai_models WHERE live)
     SELECT id, bonsai_predict(m.model, t) FROM T_view AS t
     JOIN m ON m.name = CASE WHEN high THEN 'value' ELSE 'binary' END ORDER BY id"
  ],
  [
    'an interval, and a fallback',
    "SELECT id, (bonsai_predict_interval(coalesce(bonsai_model_or_null('none'), bonsai_model('rate')), t)).*,
            bonsai_predict_survival(bonsai_model_or_null('lifetime'), t, 5)
     FROM T_view AS t ORDER BY id"
  ],
  [
    'partial dependence',
    "SELECT value, prediction::real, rows FROM bonsai_dependence(bonsai_model('value'), 'T', 'city')"
  ],
  ['a forecast', "CREATE TEMP VIEW days AS SELECT id % 3 AS series, date '2020-01-01' + id / 3 AS day, price FROM T;
                  SELECT * FROM bonsai_forecast('days', 'day', 'price', 3, '{\"series\": \"series\"}')"],
  [
    'an explanation',
    "SELECT id, e.* FROM T AS t, bonsai_explain(bonsai_model('value'), t) AS e
     WHERE id < 9 ORDER BY id, feature"
  ],
  [
    'INSERT',
    "BEGIN; INSERT INTO T (id, y) SELECT -id, $score FROM T AS t;
     SELECT y FROM T WHERE id < 0 ORDER BY id; ROLLBACK"
  ],
  [
    'UPDATE',
    "BEGIN; UPDATE T SET y = bonsai_predict(bonsai_model('ranking'), ARRAY[real_1, y]);
     SELECT y FROM T ORDER BY id; ROLLBACK"
  ],
  ['drift', "SELECT feature, psi::real FROM bonsai_drift(bonsai_model('value'), 'T')"];

like(
    sql("EXPLAIN (VERBOSE, COSTS OFF) SELECT id, $score FROM sharded AS t"),
    qr/Distributed Subplan.*bonsai_model.*Task Count: 4.*Node: .*Output: \S+ bonsai_predict\(/s,
    'EXPLAIN shows the model fetched once, and scoring on the shards');
like(
    sql("EXPLAIN (VERBOSE, COSTS OFF) SELECT bonsai_evaluate(bonsai_model('value'), t) FROM sharded t"),
    qr/Task Count: 4.*Node: .*Aggregate\s+Output: worker_\w*partial_agg\(.*bonsai_answer\(/s,
    'and bonsai_evaluate summed on the shards');
like(
    sql("EXPLAIN (ANALYZE) SELECT $score FROM sharded AS t"),
    qr/Task Count: 4.*Node: .*BonsaiBatch.*Batched Calls: [1-9]/s,
    'the shards score in batches');
like(
    sql("EXPLAIN SELECT bonsai_evaluate(bonsai_model('value'), t) FROM sharded AS t"),
    qr/Task Count: 4.*Node: .*BonsaiBatch/s,
    'and evaluate in batches');

# Earlier versions cannot EXPLAIN ANALYZE any aggregate that they split.
if (sql(q{SELECT split_part(extversion, '.', 1) FROM pg_extension WHERE extname = 'citus'}) >= 14) {
    my ($received) =
      sql("EXPLAIN (ANALYZE) SELECT bonsai_evaluate(bonsai_model('value'), t) FROM sharded AS t") =~
      /Tuple data received from nodes: (\d+) bytes/;
    cmp_ok($received // 'inf', '<', 3000, 'from which less than a byte a row comes back');
}
like(
    error_of($coordinator, "SELECT bonsai_predict($_(city), t) FROM sharded AS t"),
    qr/does not exist\nHINT: .*only on the coordinator/,
    "in $_, a name that depends on the row is an error that says why")
  for qw(bonsai_model bonsai_model_or_null);

# Sums in another order differ in their last digits.
sub greatest_difference
{
    my ($got, $wanted) = @_;
    return defined $got || defined $wanted ? 1 : 0 unless defined $got && defined $wanted;
    return abs($got - $wanted) unless ref $wanted;
    return max map { greatest_difference($got->{$_}, $wanted->{$_}) } keys %$got, keys %$wanted;
}

for my $name (sort keys %models) {
    my @results = on_both(
        "SELECT jsonb_object_agg(part, jsonb_build_object('all', whole, 'some', json, 'none', nothing))
         FROM (SELECT id % 3 AS part, bonsai_evaluate(bonsai_model('$name'), t) AS whole,
                      bonsai_evaluate(bonsai_model('$name'), to_jsonb(t)) FILTER (WHERE id > 999) AS json,
                      bonsai_evaluate(NULL, t) AS nothing
               FROM T_view AS t GROUP BY 1) AS parts");
    cmp_ok(greatest_difference(map { decode_json($_) } @results), '<', 1e-9,
        "bonsai_evaluate of the $name model is as on a plain table");
}

# The registry
my $lowest = "SELECT min($score) FROM sharded AS t";
my $before = sql($lowest);
my $session = session($coordinator);
my $idle = holdings($coordinator, $session);
$session->query("PREPARE lowest AS $lowest; EXECUTE lowest; BEGIN");
$session->query("DELETE FROM sharded WHERE y IS NULL");
$session->query("SELECT bonsai_save(name, bonsai_model('binary')) FROM unnest('{new,value}'::text[]) name");
is( $session->query('EXECUTE lowest'),
    sql("SELECT min(bonsai_predict(bonsai_model('binary'), t)) FROM plain AS t WHERE y IS NOT NULL"),
    'a prepared statement scores with a version that is not committed yet');
is(sql($lowest), $before, 'which others do not see');
is($session->query('ROLLBACK; EXECUTE lowest'), $before, 'and which a rollback takes away');

like(error_of($coordinator, "SET ROLE analyst; $lowest"), qr/permission denied for model/,
    'a model is private');
sql(q{SELECT bonsai_grant_model('value', 'analyst')});
is( sql("SET ROLE analyst; $lowest"),
    sql("SELECT min($score) FROM plain AS t WHERE id % 2 = 1"),
    'until it is granted');

for my $rule ('"by": "id"', '"latest": "id"') {
    my $retrain = qq{SELECT outcome, comparison, score::real, live_score::real, rows FROM bonsai_retrain(
        'T $rule', 'T_view', 'high',
        '{"features": ["real_1", "city"], "n_estimators": 3, "validation": {"fraction": 0.2, $rule}}');};
    my ($sharded, $plain) = on_both($retrain x 2);
    like($sharded, qr/\npromoted\|/, "retraining by $rule promotes an equal challenger");
    is($sharded, $plain, 'with the scores of a plain table');
}

# Each shard stops at its 4,000th row for as long as its worker's gate is closed.
sql(q{
    CREATE FUNCTION gate(n int) RETURNS real LANGUAGE plpgsql STABLE AS
        'BEGIN IF n = 4000 THEN PERFORM pg_advisory_xact_lock_shared(1); END IF; RETURN n; END'});
for my $copies (1, 2) {
    sql("SET citus.shard_count = 2;
         SET citus.shard_replication_factor = $copies;
         CREATE TABLE copies$copies (id int, n int);
         SELECT create_distributed_table('copies$copies', 'id', colocate_with => 'none');
         INSERT INTO copies$copies SELECT id, n FROM generate_series(1, 2) id, generate_series(1, 5000) n;
         ANALYZE copies$copies");

    my @gates = map { close_gate($_) } @workers;
    my $waiting = q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'advisory'};
    $session->query('SET client_min_messages = error');
    $session->begin(digest_query("SELECT id, gate(n) AS y FROM copies$copies"));
    is(scalar(grep { $_->poll_query_until('postgres', $waiting) } @workers),
        2, 'both workers are read at once');
    is(sql('SELECT rows_expected FROM bonsai_progress'), 10000, 'the shards tell how many rows to expect');
    $workers[1]->stop('immediate');
    $_->quit for @gates;
    like($session->result, qr/ERROR: +08006/,
        "the death of a worker is an error with a replication factor of $copies");
    is(holdings($coordinator, $session), $idle, 'and leaves nothing behind');
    $workers[1]->start;
}
$session->quit;

$coordinator->append_conf('postgresql.conf', 'shared_preload_libraries = citus');
$coordinator->restart;
like(error_of($coordinator, $train), qr/WARNING: .*not preloaded/, 'a server that lacks the hook says so');

done_testing();
