# Forecasts: the manual's page, the client, GPUs, progress, cancelling and the limit on memory.
use strict;
use warnings;

use Bonsai;
use Bonsai::Registry;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $cron = has_pg_cron();
my $node = start_node('forecast',
    settings => "client_min_messages = warning\n"
      . ($cron ? "shared_preload_libraries = 'pg_cron'\n" : ''));
@ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');
chomp(my $bindir = `pg_config --bindir`);
my $folder = PostgreSQL::Test::Utils::tempdir();
my $reader = session($node);
my $transcript = '';

$reader->query('SELECT setseed(0.5)');
for my $block (code_blocks('docs/forecasting.md')) {
    my ($language, $text) = @$block;
    next if $language ne 'sql' || ($text =~ /pg_cron/ && !$cron);

    my $output = $reader->query($text);
    unlike($output, qr/ERROR:|WARNING:/, $text =~ s/\n.*//sr);
    $transcript .= "$output\n";
}
like($transcript, qr/^0\.[5-8]\d*\|0\.[78]\d*$/m, 'the backtest beats the naive forecast, and covers');
like($transcript, qr/^\["south", 2\]\|2025-06-27 00:00:00\|0\|5\d$/m, 'the anomaly is found');
is($reader->query('CALL forecast_sales(); SELECT count(*), max(day) FROM sales_forecasts'),
    '168|2025-07-28', 'the nightly procedure');

SKIP: {
    skip 'the client was not built', 6 unless -x "$bindir/bonsai";
    my ($commands) = map { $_->[1] } grep { $_->[0] eq 'sh' } code_blocks('docs/forecasting.md');
    my ($output, $errors);
    my $run = sub { IPC::Run::run([@_], '>', \$output, '2>', \$errors) };

    ok($run->('sh', '-ec', "cd '$folder'\n$commands"), 'the commands of the page') or diag $errors;
    is( slurp_file("$folder/sales.csv"),
        $reader->query(
            q{COPY (SELECT * FROM bonsai_forecast('sales', 'day', 'units', 28, '{"series": ["store", "item"]}'))
              TO STDOUT (FORMAT csv, HEADER);}) . "\n",
        'the CSV is what COPY writes');
    is(scalar(() = slurp_file("$folder/sales.html") =~ /<path class="(past|ahead|band)" d="M\d/g),
        18, 'the page has three paths for each series');

    $reader->query(
        q{CREATE TABLE "<b>" AS SELECT name, date '2024-01-01' + i AS day, i AS "<i>"
          FROM unnest(ARRAY['<script>', '', NULL, E'a,"\n']) AS name, generate_series(0, 9) AS i});
    my @odd = ("$bindir/bonsai", qw(forecast "<b>" day <i> 1 -o), q({'series': 'name'}));
    $run->(@odd);
    is($output =~ s/,2024-01-11 00:00:00,10,[\d.,]+\n/|/gr,
        qq{series,at,forecast,lower,upper\n""|<script>|"a,""\n"||},
        'names are quoted, and NULL is not the empty text');
    $run->(@odd, qw(-F html));
    like($output, qr/of &#60;i&#62; in &#34;&#60;b&#62;.*&#60;script&#62;/s, 'and are text in a page');
    unlike($output, qr/<script|nan|inf\b/, 'whose numbers are finite');
}

$reader->query(
    q{CREATE VIEW many AS SELECT s, date '2020-01-01' + i AS day, hashint4(s * 1000 + i) % 99 AS y
      FROM generate_series(1, 300) AS s, generate_series(1, 500) AS i});
my $long = q{SELECT count(*) FROM bonsai_backtest('many', 'day', 'y', 4, '{"series": "s", "windows": 100}')};
like(error_of($node, "SET bonsai.max_host_memory = '4MB'; $long"), qr/53200/, 'memory is limited');
my $held = holdings($node, $reader);
$reader->begin($long);
wait_for_phase($node, $reader, 'boosting', 'rows_read = 150000 AND rounds_expected > 50000');
$node->safe_psql('postgres', "SELECT pg_cancel_backend($reader->{pid})");
like($reader->result, qr/canceling statement/, 'a backtest shows its progress, and can be cancelled');
is(holdings($node, $reader), $held, 'and leaves nothing behind');
$reader->quit;

my %installs = (emulated => $ENV{BONSAI_EMULATED_INSTALL}, layered => $ENV{BONSAI_LAYERED_INSTALL});
for my $engine (sort keys %installs) {
  SKIP: {
        my $install = $installs{$engine};
        skip $engine eq 'layered' ? 'there is no GPU' : 'the emulated engine is offered by scripts/run-tests', 1
          unless $install;
        local $ENV{BONSAI_TEST_DEVICES} = 1;
        my $gpus = start_node($engine, install_path => $install, settings => 'client_min_messages = error');
        my $call = q{bonsai_forecast('short', 'day', 'y', 1, '{"features": "kind", "device": "%s"}')};

        is( $gpus->safe_psql(
                'postgres', sprintf(qq{
                CREATE VIEW short AS
                SELECT date '2020-01-01' + i AS day, (i %% 3)::text AS kind,
                       CASE WHEN i < 70 THEN i + i %% 3 * 5 + hashint4(i) %% 3 END AS y
                FROM generate_series(0, 70) AS i;
                CREATE TABLE on_cpu AS SELECT at, forecast, lower, upper FROM $call;
                SELECT count(*) FROM on_cpu NATURAL JOIN $call;
                SELECT bonsai_last_run() ->> 'device'}, 'cpu', 'cuda')),
            "1\ncuda", "the $engine GPU gives the CPU's forecast");
        $gpus->stop;
    }
}

done_testing();
