# Checks docs/reference.md against the installed extension: it must list every function, view and
# setting, as they are, and nothing else.
use strict;
use warnings;

use Bonsai;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('reference');

sub rows_of
{
    return map { [ split /\|/, $_, -1 ] } split /\n/, $node->safe_psql('postgres', $_[0]);
}

sub members_of
{
    my ($catalog) = @_;
    return qq{
        SELECT objid FROM pg_depend JOIN pg_extension AS e ON e.oid = refobjid
        WHERE classid = '$catalog'::regclass AND deptype = 'e' AND extname = 'bonsai'};
}

# The full signatures that one of the page's short forms stands for.
sub overloads
{
    my ($short) = @_;
    return map { overloads("$`$_$'") } '', $1 if $short =~ / \[(.*?)\]/;
    return map { "$`input $_$'" } qw(record jsonb text float8[]) if $short =~ /input(?=[,)])/;
    return map { "$`options $_)" } "jsonb DEFAULT '{}'", 'text', 'json' if $short =~ /options\)$/;
    return $short;
}

# From PostgreSQL's spelling of a signature or a type to the page's.
sub respell
{
    return $_[0] =~ s/double precision/float8/gr =~ s/::\w+|"//gr;
}

my ($public, $internal) = split /^## Internal objects$/m, slurp_file('docs/reference.md');
my %is_internal = map { $_ => 1 } map { /`(\w+)`/g } $internal =~ /^\| (`.*?) \|/mg;
my (%functions, %views, %settings);

for my $line ($public =~ /^\| (`bonsai.*) \|$/mg) {
    my ($name, $result, $who) = split / \| /, $line =~ s/`//gr;

    if ($name =~ /\(/) {
        # The registry checks its rights itself, so anyone may execute its functions.
        my $granted = $who =~ /^(Trainer|Administrator)$/ ? 'f' : 't';
        $functions{$_} = [ $result, $granted ] for overloads($name);
    } elsif ($name =~ /\./) {
        $settings{$name} = [ $result, $who ];
    } else {
        $views{$name} = $result;
    }
}

my @installed = rows_of(
    q{
    SELECT proname,
           regexp_replace(pg_get_function_arguments(p.oid), '(, )?OUT .*', ''),
           coalesce(CASE WHEN proretset THEN 'Rows of ' ELSE 'One row of ' END || outputs,
                    pg_get_function_result(p.oid)),
           has_function_privilege('public', p.oid, 'EXECUTE')
    FROM pg_proc AS p,
         LATERAL (SELECT string_agg(name, ', ' ORDER BY place)
                  FROM unnest(proargnames, proargmodes) WITH ORDINALITY AS a (name, mode, place)
                  WHERE mode IN ('o', 't')) AS o (outputs)
    WHERE pronamespace = 'public'::regnamespace AND p.oid IN (} . members_of('pg_proc') . ')');

is_deeply(
    \%functions,
    {
        map { respell("$_->[0]($_->[1])") => [ respell($_->[2]), $_->[3] ] }
        grep { !$is_internal{ $_->[0] } } @installed
    },
    'the functions and aggregates, with their arguments, results and grants');
is_deeply(
    \%is_internal,
    { map { $_->[0] => 1 } grep { $is_internal{ $_->[0] } } @installed },
    'the internal functions exist');

my @views = rows_of(
    q{
    SELECT relname, string_agg(attname, ', ' ORDER BY attnum)
    FROM pg_class AS c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
    WHERE relnamespace = 'public'::regnamespace AND c.oid IN (}
      . members_of('pg_class') . ') GROUP BY relname');
is_deeply(\%views, { map { @$_ } @views }, 'the views, with their columns');

my @settings = rows_of(
    q{
    LOAD 'bonsai';
    SELECT name, current_setting(name), CASE context WHEN 'user' THEN 'Anyone' ELSE initcap(context) END
    FROM pg_settings WHERE name LIKE 'bonsai.%'});
is_deeply(
    \%settings,
    { map { $_->[0] => [ @$_[ 1, 2 ] ] } @settings },
    'the settings, with their defaults and who may change them');

done_testing();
