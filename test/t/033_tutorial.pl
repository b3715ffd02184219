# Runs the tutorial's SQL and shell commands in order, and checks what its text says of them.
use strict;
use warnings;

use Bonsai;
use Bonsai::Registry;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $cron = has_pg_cron();
my $node = start_node('tutorial',
    settings => $cron ? "shared_preload_libraries = 'pg_cron'\ncron.database_name = 'shop'\n" : '');
$node->safe_psql('postgres', 'CREATE DATABASE shop');
@ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'shop');
chomp(my $bindir = `pg_config --bindir`);

my $folder = PostgreSQL::Test::Utils::tempdir();
my $transcript = '';
my $reader = session($node, dbname => 'shop');

for my $block (code_blocks('docs/tutorial.md')) {
    my ($language, $text) = @$block;
    my ($first_line) = $text =~ /(.*)/;

    # As a reader without pg_cron would. The suite pg_cron is what insists on having it.
    next if $text =~ /pg_cron/ && !$cron;

  SKIP: {
        if ($language eq 'sql') {
            my $output = $reader->query($text);
            unlike($output, qr/ERROR:|WARNING:/, $first_line);
            $transcript .= "$output\n";
            next;
        }
        skip 'the client was not built', 4 unless -x "$bindir/bonsai";
        my $output;
        ok(IPC::Run::run([ 'sh', '-ec', "cd '$folder'\n$text" ], '>&', \$output), $first_line)
          or diag $output;
        like(slurp_file("$folder/churn.csv"), qr/\Aid,.*,prediction,probability\n\d+,/, 'the rows are scored');
        like(slurp_file("$folder/churn.html"), qr/<svg/, 'the report is written');
        like(slurp_file("$folder/churn.json"), qr/"learner"/, 'and the model for XGBoost');
    }
}
is($reader->query('SELECT count(*) FROM bonsai_runs'), 0, 'clearing up leaves nothing');
$reader->quit;

my ($auc) = $transcript =~ /"auc": ([\d.]+)/;
my ($stated) = slurp_file('docs/tutorial.md') =~ /AUC is about (\d\.\d+)/;
cmp_ok(abs($auc - $stated), '<', 0.03, "the AUC of $auc is about $stated");
like($transcript, qr/column "id" is left out.*objective "binary"/s, 'the notices');
like($transcript, qr/^0\.8\|.*\n0\.6\|.*\n0\.4\|.*\n0\.2\|/m, 'the cut-offs');
like($transcript, qr/^(?:(?!region)\w+\|\d+\n){7}region\|\d+$/m, 'region matters least');
like($transcript, qr/^$_\|\d+$/m, "$_ is among the first parts")
  for 'last_message: "(a )?refund"', 'profile\.app\.version', 'tags: "vip"';
like($transcript, qr/^promoted\|1\|.*^promoted\|2\|.*^rejected\|3\|the data looks changed.*^2\|t\|100\|/ms,
    'the outcomes of retraining');
like($transcript, qr/^monthly_fee\|(0\.[3-9]|[1-9]\.)\d+\n\w+\|0\.0/m, 'only the fee has drifted');

done_testing();
