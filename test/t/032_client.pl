# The command-line client: under cron, with files, and on a terminal.
use strict;
use warnings;

use Bonsai;
use Bonsai::Registry;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

chomp(my $program = `pg_config --bindir`);
$program .= '/bonsai';
plan skip_all => 'the client was not built' unless -x $program;

my $node = start_node('client');
my $folder = PostgreSQL::Test::Utils::tempdir();
@ENV{qw(PGHOST PGPORT PGDATABASE TERM)} = ($node->host, $node->port, 'shop', 'xterm');

# Off the search_path, and under a name that needs quotes.
$node->safe_psql('postgres', 'CREATE DATABASE shop');
$node->safe_psql('shop', 'CREATE SCHEMA "M@L"; CREATE EXTENSION bonsai SCHEMA "M@L"');
create_customers($node, 'shop', 'customers');

sub sql
{
    return $node->safe_psql('shop', "SET search_path = \"M\@L\", public; $_[0]");
}

# The exit status, the output and the errors, joined by bars.
sub run_words
{
    my ($output, $errors);
    IPC::Run::run([@_], '<', \undef, '>', \$output, '2>', \$errors);
    return join '|', $? >> 8, $output, $errors;
}

sub bonsai
{
    return run_words($program, @_);
}

sub write_text
{
    my ($name, $text) = @_;
    unlink "$folder/$name";
    append_to_file("$folder/$name", $text);
    return "$folder/$name";
}

my ($crontab) = map { $_->[1] } grep { $_->[0] eq 'crontab' } code_blocks('docs/client.md');
$crontab =~ s{^(\S+ ){5}/\S+/bonsai }{$program -h $ENV{PGHOST} -p $ENV{PGPORT} } or die $crontab;
$crontab =~ s{/etc/bonsai}{$folder} or die $crontab;

# The earlier runs move to the night before, since one may have been going as this minute began.
sub night
{
    my ($options, $line) = @_;
    write_text('churn.json', $options);
    sql("UPDATE bonsai_registry.runs SET started = started - interval '1 day', "
          . "finished = finished - interval '1 day'");
    return run_words(qw(env -i /bin/sh -c), $line // $crontab);
}

is(night($GOOD), '0||', 'under cron, a promotion is silent');
like(night($WEAK), qr/^3\|\|bonsai: version 2 of "churn" was rejected: logloss .* worse/, 'a rejection is 3');
like(night('{"max_dept": 1}'), qr/^1\|\|WARNING: .* failed: unknown option.*max_depth/s, 'a failure is 1');
my $holder = session($node, dbname => 'shop');
$holder->query("BEGIN; SELECT \"M\@L\".bonsai_retrain('churn', 'customers', 'churned', '$WEAK')");
like(night($GOOD), qr/^4\|\|bonsai: .* skipped: another run/, 'a skipped run is 4');
$holder->quit;
like(night($GOOD, $crontab =~ s/-d shop/-d none/r), qr/^2\|\|bonsai: .*"none" does not exist/, 'no connection is 2');
like(night($GOOD, $crontab =~ s/ churned//r), qr/^64\|\|bonsai: usage: bonsai retrain NAME/, 'misuse is 64');
is(sql('SELECT array_agg(outcome ORDER BY id) FROM bonsai_runs WHERE scheduled'),
    '{promoted,rejected,failed,skipped}', 'each run is in the log');

like(bonsai(@{ $_->[0] }), $_->[1], "bonsai @{$_->[0]}")
  for (
    [ ['--help'], qr/^0\|.*retrain +NAME SOURCE LABEL.*--dbname.*\|$/s ],
    [ ['--version'], qr/^0\|bonsai \d/ ],
    [ [], qr/^64\|\|bonsai: no command/ ],
    [ ['grow'], qr/^64\|\|bonsai: unknown command "grow"/ ],
    [ [qw(models --all)], qr/^64\|\|bonsai: invalid option --all/ ],
    [ [qw(models -d)], qr/^64\|\|bonsai: option -d needs a value/ ],
    [ [qw(models -s)], qr/^64\|\|bonsai: option --scheduled does not apply/ ],
    [ [qw(export churn -F onnx)], qr/^64\|\|bonsai: unknown format/ ],
    [ [qw(models -d template1)], qr/^1\|\|.*CREATE EXTENSION bonsai/ ],
    [ [qw(models none)], qr/^1\|\|bonsai: there are no versions of "none"/ ],
    [ [qw(train t none churned)], qr/^1\|\|bonsai: ERROR:  relation "none" does not exist\n$/ ],
    [ [qw(train t customers churned -o @none)], qr/^1\|\|bonsai: could not open "none"/ ],
    [ [qw(export churn -f /dev/full)], qr/^1\|\|bonsai: could not write/ ],
    [ [ qw(train größe customers churned -v -o), $WEAK ], qr/^0\|version 1 of "größe" is live\n\|NOTICE/ ],
    [ [qw(deploy churn 2)], qr/^0\|\|$/ ],
    [   [ 'models', '-d', $node->connstr('shop') ],
        qr/^0\|name +version +live.*\nchurn +1 +binary +30 .*\nchurn +2 +live +binary +2 .*\ngröße +1 +live/ ],
    [ [qw(runs churn)], qr/^0\|name.*\n.* promoted +1 .*\n.* rejected +2 .*\n.* failed .*\n.* skipped / ],
    [ [qw(report churn customers -m 1)], qr/^0\|<!DOCTYPE html>.*<h1>churn, version 1<.*<svg.*<\/html>\s*\|$/is ],
    [ [qw(report churn)], qr/<h1>churn, version 2</ ],
    [ [qw(evaluate churn customers)], qr/^0\|metric +value\naccuracy +0\.\d+\n.*\nrows +3000\n/s ],
    [ [ qw(evaluate churn -F json), 'TABLE customers LIMIT 7;' ], qr/^0\|\{.*"rows": 7,.*"confusion"/ ],
    [ [ qw(predict churn), 'SELECT * FROM customers WHERE false -- none' ], qr/^0\|id,a,b,note,churned,prediction,probability\n\|$/ ],
    [ [qw(predict churn customers -c 0.8)], qr/^1\|\|bonsai: ERROR:  intervals are for/ ],
    [ [qw(predict churn customers;x)], qr/^1\|\|bonsai: ERROR:  relation "customers;x" does not exist/ ]);

sql(<<'SQL');
CREATE TABLE public."Odd rows" AS
SELECT a, b, (ARRAY['=1+1', '-2.5', '', NULL, E'"a",\n@b é', '\.'])[1 + id % 6] AS note FROM customers;
CREATE TABLE scored (LIKE "Odd rows", prediction text, probability float8);
SELECT bonsai_save('b', bonsai_train('"Odd rows"', 'b', '{"effort": "fast"}')),
       bonsai_save('kind', bonsai_train('"Odd rows"', 'a', '{"objective": "multiclass", "n_estimators": 1}'));
SQL
is(bonsai(qw(predict churn), '"Odd rows"', '-rf', "$folder/scored.csv"), '0||', 'predictions go to a file');
is( sql(qq{COPY scored FROM '$folder/scored.csv' (FORMAT csv, HEADER);
           SELECT count(*) FROM (TABLE scored INTERSECT ALL
                                 SELECT o.*, bonsai_predict_class(m, o), bonsai_predict(m, o)
                                 FROM "Odd rows" AS o, bonsai_model('churn') AS m) AS alike}),
    3000, 'which COPY reads back whole');
like(
    bonsai(qw(predict b -c 0.9), q{SELECT 1 AS a, note FROM unnest('{=1+1,-2.5,@x}'::text[]) AS note}),
    qr/^0\|a,note,prediction,lower,upper\n1,"'=1\+1",(?:[\d.]+[,\n]){3}1,-2\.5,.*\n1,"'\@x",/,
    'formulas stay text, and an interval has two columns');
like(bonsai(qw(predict kind), 'SELECT 1 AS b, NULL AS note'), qr/\n1,,\d+,0\.\d+\n/, 'one of many classes');
like(bonsai(qw(predict churn -f), write_text('kept', 'kept'), 'SELECT *, 1 / (id - 2000) FROM customers'),
    qr/^1\|\|.*division by zero/, 'an error among the rows is reported');
is(slurp_file("$folder/kept"), 'kept', 'and leaves the file alone');

my $agree = q{SELECT max(abs(bonsai_predict(bonsai_model('churn', 1), c) -
                             bonsai_predict(bonsai_model('copy'), c))) < 1e-5 FROM customers AS c};
is(run_words('/bin/sh', '-c', "$program export churn -m 1 | $program import copy -"), '0||', 'a pipe copies');
is(sql("SELECT bonsai_model('copy') = bonsai_model('churn', 1)"), 't', 'the same bytes');
is(bonsai(qw(export churn -m 1 -f), "$folder/m.json") . bonsai(qw(import copy -l churned), "$folder/m.json"),
    '0||0||', 'so does XGBoost\'s format');
is(sql("$agree; SELECT version, label FROM bonsai_models WHERE name = 'copy' AND live"),
    "t\n2|churned", 'the same predictions');

my $lightgbm = join "\n", qw(tree version=v4 num_class=1 num_tree_per_iteration=1 max_feature_idx=0
  objective=regression feature_names=a feature_infos=[0:10]), '', qw(Tree=0 num_leaves=2 num_cat=0
  split_feature=0 split_gain=1 threshold=5 decision_type=2 left_child=-1 right_child=-2),
  'leaf_value=3 7', 'leaf_count=1 1', 'internal_count=2', '', 'end of trees', '',
  'parameters:', 'end of parameters', '';
is(bonsai('import', 'light', write_text('m.txt', $lightgbm)), '0||', 'a LightGBM file is imported');
is(sql(q{SELECT bonsai_predict(bonsai_model('light'), '{"a": 6}'::jsonb)}), 7, 'and scores');
like(bonsai('import', 'bad', write_text('bad', $_->[0])), qr/^1\|\|bonsai: .*$_->[1]/, "refused: $_->[1]")
  for [ '', 'is not a model' ], [ "{L\0\0", 'UBJSON ends too soon' ], [ '{"learner": ', 'XGBoost' ],
  [ "\1\0", 'is not a model' ], [ "BONSAI\1\0", 'model' ], [ "\x80\4\x95\0", 'Python pickle' ],
  [ "\x1f\x8b\x08\0", 'gzip' ], [ "\xff\xfe{\0", 'UTF-16' ], [ '{"name": "tree"}', 'dump_model' ];

my $mark = "\xef\xbb\xbf";
is(bonsai('import', 'marked', write_text('marked', $mark . $_)), '0||', 'a byte order mark is skipped')
  for $lightgbm, slurp_file("$folder/m.json");
is( bonsai(qw(import named test/fuzz/seeds/ubjson/multiclass.ubj -l y -o),
        '@' . write_text('import.json', $mark . '{"classes": "saved"}')),
    '0||', 'UBJSON is imported, with options');
is( sql(q{SELECT d -> 'classes', d ->> 'label' FROM bonsai_describe(bonsai_model('named')) AS d}),
    '["a", "b", "c"]|y', 'which apply');
like(bonsai(qw(retrain pasted customers churned --scheduled -o), $_), qr/^[03]\|\|/, "scheduled, with $_")
  for '{"n_estimators": 2, "missing": NaN}', "{'n_estimators': 2, 'seed': None} ";
bonsai(qw(retrain angled customers churned --scheduled -o), '<"n_estimators": 2, "validation": {"fraction": 0.2}>');
is(sql(q{SELECT scheduled FROM bonsai_runs WHERE name = 'angled'}), 't', 'and with options in angle brackets');
bonsai(qw(export none -f), write_text('kept', 'kept'));
is(slurp_file("$folder/kept"), 'kept', 'a failed export leaves the file alone');

my @endless = (qw(endless base y -d postgres -o), "{$ENDLESS}");
my $idle = "SELECT NOT EXISTS (TABLE bonsai_progress) AND NOT EXISTS (TABLE bonsai_models)";
my $timeout = $PostgreSQL::Test::Utils::timeout_default;

for my $signal (qw(TERM KILL)) {
    my $client = IPC::Run::start([ $program, 'retrain', @endless ], '2>', \my $errors, IPC::Run::timeout($timeout));
    $node->poll_query_until('postgres', "SELECT phase = 'boosting' FROM bonsai_progress") or die;
    $client->signal($signal);
    $client->finish;
    is($errors, "bonsai: cancelled\n", 'no bar is drawn without a terminal') if $signal eq 'TERM';
    ok($node->poll_query_until('postgres', $idle), "SIG$signal stops the training, which saves nothing");
}

SKIP: {
    skip 'IO::Pty is not installed', 6 unless eval { require IO::Pty };

    # Starts the client with a terminal of its own. Returns a function that reads until a pattern.
    my ($terminal, $pid);
    my $start = sub {
        my $screen = '';
        $terminal = IO::Pty->new;
        $terminal->slave->set_winsize(24, 50);
        if (($pid = fork // die "could not fork: $!") == 0) {
            $terminal->make_slave_controlling_terminal;
            open $_, '+>&', $terminal->slave or die for \*STDIN, \*STDOUT, \*STDERR;
            local $SIG{INT} = 'DEFAULT';
            exec $program, @_ or die;
        }
        $terminal->close_slave;
        return sub {
            local $SIG{ALRM} = sub { kill 'KILL', $pid; die "timed out; the screen has: $screen" };
            alarm $timeout;
            1 while $screen !~ $_[0] && sysread $terminal, $screen, 4096, length $screen;
            alarm 0;
            return $screen;
        };
    };

    my $advances = qr{\rboosting \[[#.]{24}\] (\d+)/100000.*\rboosting \[[#.]+\] (?!\1/)\d+/}s;
    my $read_until = $start->('train', @endless);
    like($read_until->($advances), $advances, 'on a terminal, the bar advances');
    syswrite $terminal, "\cC";
    my $screen = $read_until->(qr/cancelled\r\n/);
    waitpid $pid, 0;
    is($? & 127, 2, 'Ctrl-C ends the client by its signal');
    is($node->safe_psql('postgres', $idle), 't', 'once the server has stopped');
    like($screen, qr/\r\e\[Kbonsai: cancelled/, 'the bar is erased');
    unlike($screen, qr/\r[^\r\n\e]{50}/, 'and never wraps');

    sql(q{CREATE ROLE guarded LOGIN PASSWORD 'sesame'; GRANT USAGE ON SCHEMA "M@L" TO guarded});
    unlink $node->data_dir . '/pg_hba.conf';
    $node->append_conf('pg_hba.conf', "local all guarded scram-sha-256\nlocal all all trust");
    $node->restart;
    $read_until = $start->(qw(models -U guarded));
    $read_until->(qr/Password: /);
    syswrite $terminal, "sesame\n";
    like($read_until->(qr/created/), qr/^Password: \s+name +version/, 'a password is asked for, unseen');
    waitpid $pid, 0;
}

done_testing();
