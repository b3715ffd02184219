# A table whose partitions are on two other servers, by postgres_fdw with its default options.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Bonsai;
use Bonsai::Shards;

my ($libraries) = run_command([qw(pg_config --pkglibdir)]);
plan skip_all => 'postgres_fdw is not installed' unless -f "$libraries/postgres_fdw.so";

my ($coordinator, @shards) = map { start_server($_) } qw(coordinator shard0 shard1);
sub sql { return $coordinator->safe_psql('postgres', $_[0]) }

sql(qq{
    CREATE EXTENSION bonsai;
    CREATE EXTENSION postgres_fdw;
    $TYPES;
    CREATE TABLE plain ($COLUMNS);
    INSERT INTO plain $ROWS;
    CREATE TABLE sharded ($COLUMNS) PARTITION BY RANGE (id);
    CREATE TABLE near PARTITION OF sharded FOR VALUES FROM (2801) TO (MAXVALUE);
    INSERT INTO near SELECT * FROM plain WHERE id > 2800;
    CREATE TABLE gated (id int, a real, b real, c real, d real, y real) PARTITION BY LIST (id);
    CREATE TABLE scores (id int, score float8) PARTITION BY RANGE (id);
    CREATE TABLE cities AS SELECT DISTINCT city, ascii(right(city, 1)) AS code FROM plain;
    CREATE ROLE analyst;
    SELECT bonsai_grant_training('analyst')});

for my $i (0, 1) {
    my ($from, $to, $port) = (1400 * $i + 1, 1400 * $i + 1401, $shards[$i]->port);
    $shards[$i]->safe_psql(
        'postgres', qq{
        CREATE SCHEMA "ML";
        CREATE EXTENSION bonsai SCHEMA "ML";
        $TYPES;
        CREATE TABLE part ($COLUMNS);
        INSERT INTO part $ROWS WHERE id >= $from AND id < $to;
        CREATE VIEW scores AS
            SELECT id, "ML".bonsai_predict("ML".bonsai_model('m'), p) AS score FROM part AS p;
        CREATE FUNCTION gate(n int) RETURNS real LANGUAGE plpgsql AS
            'BEGIN IF n = 25000 THEN PERFORM pg_advisory_xact_lock_shared(1); END IF; RETURN n; END';
        CREATE VIEW gated AS
            SELECT $i AS id, n % 3 AS a, n % 5 AS b, n % 7 AS c, gate(n) AS d, n % 4 AS y
            FROM generate_series(1, 30000) AS n;
        CREATE ROLE reader LOGIN;
        GRANT USAGE ON SCHEMA "ML" TO reader;
        GRANT SELECT ON part TO reader;
        ALTER TABLE part ENABLE ROW LEVEL SECURITY;
        CREATE POLICY odd ON part USING (id % 2 = 1)});
    sql(qq{
        CREATE SERVER shard$i FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '127.0.0.1', port '$port', dbname 'postgres');
        CREATE USER MAPPING FOR CURRENT_USER SERVER shard$i;
        CREATE FOREIGN TABLE part$i PARTITION OF sharded FOR VALUES FROM ($from) TO ($to)
            SERVER shard$i OPTIONS (table_name 'part');
        CREATE FOREIGN TABLE gated$i PARTITION OF gated FOR VALUES IN ($i)
            SERVER shard$i OPTIONS (table_name 'gated');
        CREATE FOREIGN TABLE scores$i PARTITION OF scores FOR VALUES FROM ($from) TO ($to)
            SERVER shard$i OPTIONS (table_name 'scores')});
}

my $train = "SELECT md5(bonsai_train('sharded', 'y', '$OPTIONS'))";
my $expected = sql($train =~ s/sharded/plain/r);
is(sql($train), $expected, 'shards give the bytes of a plain table');
is(sql("SET bonsai.pack_rows = off; $train"), $expected, 'also when rows are not packed');

my $log = log_of_statement($shards[1], $coordinator, $train);
like($log, qr/SELECT "ML"\.bonsai_pack\('real'/, 'a shard packs its rows');
like($log, qr/FETCH (?!100 )\d+ FROM/, 'and is asked for batches that suit them');
unlike(log_of_statement($shards[1], $coordinator, "SET bonsai.pack_rows = off; $train"),
    qr/bonsai_pack\(/, 'packing can be turned off');

my $numbers = 'real_1, real_2, real_3, real_4, y';
my %queries = (
    'a condition on each side' =>
      "SELECT $numbers FROM T WHERE int_1 > 0 AND real_5::text < '5' AND to_char(seen, 'D') > '2'",
    'a join with a local table' => "SELECT $numbers, code FROM T JOIN cities USING (city)",
    'a union' => "SELECT $numbers FROM T WHERE id < 9 UNION ALL SELECT $numbers FROM T",
    'an order and a limit' => "SELECT $numbers FROM T ORDER BY id LIMIT 1500",
    'a shard pruned at the start' => "SELECT $numbers FROM T WHERE id > 1500 + length(user)",
    'a whole row' => "SELECT $numbers, length(t::text) FROM T AS t",
    'a correlated subquery' => "SELECT (SELECT max(real_1 + real_2 + real_3 + real_4 + random() * 0)
                                FROM T WHERE id = code), code AS y FROM cities",
    'a join on a shard' => 'SELECT a.real_1, a.real_2, b.real_3, b.real_4, b.city, a.y
                            FROM T a JOIN T b USING (id) WHERE id < 1000');
for my $name (sort keys %queries) {
    my ($sharded, $plain) = map { digest_query($queries{$name} =~ s/\bT\b/$_/gr) } qw(sharded plain);
    is(sql("SET enable_partitionwise_join = on; $sharded"), sql($plain), "the same bytes with $name");
}

sql(q{CREATE FOREIGN TABLE widened (real_1 float8, real_2 float8, int_1 float8, price float8, y float8)
      SERVER shard0 OPTIONS (table_name 'part')});
is( sql(digest_query('TABLE widened')),
    sql('CREATE TEMP TABLE copied AS TABLE widened;' . digest_query('TABLE copied')),
    'columns that are declared as other types have the values that SELECT gives');

$shards[0]->safe_psql('postgres', 'ALTER FUNCTION "ML".bonsai_pack RENAME TO hidden');
is(sql($train), $expected, 'a shard that cannot pack is read beside one that can');
$shards[0]->safe_psql('postgres', 'ALTER FUNCTION "ML".hidden RENAME TO bonsai_pack');

sql(q{ALTER SERVER shard1 OPTIONS (ADD fetch_size '777')});
like(log_of_statement($shards[1], $coordinator, $train), qr/FETCH 777 /, 'a set fetch_size is kept');
sql('ALTER SERVER shard1 OPTIONS (DROP fetch_size)');

my $retrain = q{SELECT outcome, score::real, rows FROM bonsai_retrain('T', 'T', 'y',
    '{"n_estimators": 3, "validation": {"fraction": 0.2, "by": "id"}}')};
my ($retrained, $wanted) = map { sql($retrain =~ s/'T'/'$_'/gr) } qw(sharded plain);
is($retrained, $wanted =~ s/^\w+/promoted/r, 'retraining scores as on a plain table');

# Permissions
like(error_of($coordinator, "SET ROLE analyst; $train"), qr/42501/, 'training needs SELECT');
sql('GRANT SELECT ON sharded TO analyst');
like(error_of($coordinator, "SET ROLE analyst; $train"), qr/user mapping not found/, 'and a mapping');
sql("CREATE USER MAPPING FOR analyst SERVER shard$_ OPTIONS (user 'reader', password_required 'false')")
  for 0, 1;
is( sql("SET ROLE analyst; $train"),
    sql(digest_query('SELECT * FROM plain WHERE id % 2 = 1 OR id > 2800')),
    "the shards' row policies hold for the mapped role");

# Scoring
my $model = sql("SELECT bonsai_train('sharded', 'y', '$OPTIONS')");
$_->safe_psql('postgres', qq{SELECT "ML".bonsai_save('m', '$model')}) for @shards;
is( sql("SELECT count(*) FROM scores JOIN plain AS p USING (id)
         WHERE score = bonsai_predict('$model', p)"),
    2800,
    'a view on each shard scores its rows as the coordinator would');
like(
    sql('EXPLAIN (VERBOSE) SELECT id FROM scores WHERE score > 5'),
    qr/Remote SQL: SELECT id FROM public.scores WHERE \(\(score > /,
    'and a condition on the score runs there');

# Each shard stops at its 25,000th row for as long as its gate is closed.
sql('CREATE VIEW over_gated AS SELECT a, b, c, d, y FROM gated WHERE a < 9');
my $waiting = q{FROM pg_stat_activity WHERE wait_event = 'advisory'};
my $trainer = session($coordinator);
my $idle = holdings($coordinator, $trainer);

sub stop_in_mid_scan
{
    my @gates = map { close_gate($_) } @shards;
    $trainer->begin("SELECT length(bonsai_train('over_gated', 'y', '$OPTIONS')) > 0");
    my $stopped = grep { $_->poll_query_until('postgres', "SELECT count(*) = 1 $waiting") } @shards;
    return ($stopped, @gates);
}

my ($stopped, @gates) = stop_in_mid_scan();
is($stopped, 2, 'both shards are read at once, under a view too');
$_->quit for @gates;
like($trainer->result, qr/on 60000 rows.*^t$/ms, 'and all their rows arrive');

($stopped, @gates) = stop_in_mid_scan();
$shards[0]->safe_psql('postgres', "SELECT pg_cancel_backend(pid) $waiting");
like($trainer->result, qr/^\S* ?ERROR: +57014/, "an error in a shard's scan ends the training");
$_->quit for @gates;

($stopped, @gates) = stop_in_mid_scan();
$gates[0]->quit;
$shards[1]->stop('immediate');
like($trainer->result, qr/ERROR: +08006/, 'so does the death of a shard');
is(holdings($coordinator, $trainer), $idle, 'which leaves nothing behind');
$gates[1]->quit;

$shards[1]->start;
like($trainer->query($train), qr/^$expected$/m, 'the session trains again when the shard is back');
$trainer->quit;

done_testing();
