# What the tests of sharded tables share: servers on loopback, and rows of every kind of column.
package Bonsai::Shards;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;

our @EXPORT = qw(start_server log_of_statement digest_query $COLUMNS $ROWS $OPTIONS $TYPES);

our $TYPES = q{CREATE TYPE mood AS ENUM ('low', 'fair', 'high')};

# Four or more of each type that is packed, with NULLs, extremes and values that need every digit.
my @packed = (
    ['real', q{(hashint4(id + N) / 7e5)::real}, q{'NaN'}, q{'-Infinity'}],
    ['float8', q{1 + hashint4(id - N) * 1e-19}, q{'5e-324'}, q{'-0'}],
    ['int', 'hashint4(id * N)', '-2147483648', '2147483647'],
    ['bigint', 'hashint4(id * N)::bigint * 1000003', '-9223372036854775807', '0'],
    ['smallint', 'hashint4(id * N) % 32767', '-32768', '32767'],
    ['boolean', 'hashint4(id * N) > 0', 'true', 'false']);
my (@declared, @values);
for my $kind (@packed) {
    my ($type, $value, $first, $second) = @$kind;
    for my $n (1 .. ($type eq 'real' ? 104 : 4)) {
        push @declared, "${type}_$n $type";
        push @values,
          "CASE (id + $n) % 50 WHEN 0 THEN NULL WHEN 1 THEN $first WHEN 2 THEN $second ELSE "
          . ($value =~ s/N/$n/r) . ' END';
    }
}

our $COLUMNS = join ', ', 'id int NOT NULL', @declared,
  'city text, mood mood, price numeric, seen timestamptz, pair real[], y float8';
our $ROWS = 'SELECT id, ' . join(', ', @values) . q{,
    nullif('city ' || id % 7, 'city 3'), (enum_range(NULL::mood))[id % 3 + 1], id % 91 / 7.0,
    timestamptz '2024-01-01 00:00+00' + id * interval '7 hours', ARRAY[id % 5, id % 11 / 3.0],
    nullif(id % 7 + id % 5 + hashint4(id + 1) / 1e9, id % 97)
    FROM generate_series(1, 3000) AS id};

# Rows are drawn by a hash of all their values, so a wrong bit in any column changes the model.
our $OPTIONS = '{"n_estimators": 3, "subsample": 0.5, "threads": 1}';

sub digest_query
{
    my ($query) = @_;
    return "SELECT md5(bonsai_train_query(\$q\$$query\$q\$, 'y', '$OPTIONS'))";
}

sub start_server
{
    my ($name, $settings) = @_;
    my $node = PostgreSQL::Test::Cluster->new($name);

    $node->init;
    $node->append_conf('postgresql.conf',
        "listen_addresses = '127.0.0.1'\nmax_connections = 40\nshared_buffers = 16MB\n"
          . ($settings // ''));
    $node->start;
    return $node;
}

# What a server logs while another one runs a statement.
sub log_of_statement
{
    my ($watched, $node, $sql) = @_;
    my $offset = -s $watched->logfile;

    $node->safe_psql('postgres', $sql);
    return slurp_file($watched->logfile, $offset);
}

1;
