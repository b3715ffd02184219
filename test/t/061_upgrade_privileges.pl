# What an upgrade script does about the privileges of the objects that it adds. The test adds some of
# each kind to a copy of the script.
use strict;
use warnings;

use Bonsai;
use Bonsai::Upgrade;
use PostgreSQL::Test::Utils;
use Test::More;

my ($install, undef, $scripts) = private_install();
my $path = "$scripts/bonsai--1.0--1.1.sql";
my $script = slurp_file($path);
my $additions = q{
CREATE FUNCTION bonsai_trial() RETURNS int LANGUAGE sql RETURN 1;
CREATE FUNCTION bonsai_train(trial point) RETURNS int LANGUAGE sql RETURN 2;
CREATE FUNCTION bonsai_trial_score() RETURNS int LANGUAGE sql RETURN 3;
CREATE FUNCTION bonsai_registry.trial() RETURNS int LANGUAGE sql RETURN 4;
CREATE TABLE bonsai_registry.trials (id serial PRIMARY KEY);
};
$script =~ s/^(?=-- Privileges$)/$additions/m or die 'the script has no section on privileges';
$script =~ s/^(?= +'bonsai_train',$)/'bonsai_trial',\n/m or die 'the script lists no training functions';
unlink $path;
append_to_file($path, $script);

my $node = start_node('main', install_path => $install);
$node->safe_psql(
    'postgres', q{
    CREATE ROLE "Ann A"; CREATE ROLE lead; CREATE ROLE favoured; CREATE ROLE backup;
    CREATE DATABASE shop; CREATE DATABASE open});

# Who besides the owner holds a privilege on the function or relation; a star is a grant option.
sub holders
{
    my ($dbname, $name, $arguments) = @_;
    my $acl = defined $arguments
      ? "SELECT coalesce(proacl, acldefault('f', proowner)), proowner FROM pg_proc
         WHERE oid = '$name($arguments)'::regprocedure"
      : "SELECT relacl, relowner FROM pg_class WHERE oid = '$name'::regclass";
    return $node->safe_psql(
        $dbname, qq{
        SELECT string_agg(DISTINCT CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END
                          || CASE WHEN is_grantable THEN '*' ELSE '' END, ', ')
        FROM ($acl) AS o (acl, owner), aclexplode(acl) WHERE grantee <> owner});
}

# The extension's schema has objects that would stand in for the catalog's if they were found.
$node->safe_psql(
    'shop', q{
    CREATE SCHEMA ml;
    GRANT USAGE ON SCHEMA ml TO PUBLIC;
    CREATE EXTENSION bonsai VERSION '1.0' SCHEMA ml;
    SELECT ml.bonsai_grant_training('Ann A');
    GRANT EXECUTE ON FUNCTION ml.bonsai_train(regclass, text, jsonb) TO lead WITH GRANT OPTION;
    GRANT SELECT ON bonsai_registry.versions TO backup;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO favoured;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO favoured, PUBLIC;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO favoured;
    CREATE FUNCTION ml.format(text, regprocedure) RETURNS text LANGUAGE sql RETURN 'SELECT 1 / 0';
    CREATE FUNCTION ml.never(oid, regclass) RETURNS boolean LANGUAGE sql RETURN false;
    CREATE OPERATOR ml.= (LEFTARG = oid, RIGHTARG = regclass, FUNCTION = ml.never);
    ALTER EXTENSION bonsai UPDATE});
copy_by_dump($node, 'shop', 'restored');

for my $dbname (qw(shop restored)) {
    is(holders($dbname, @$_), 'Ann A, lead*', "$dbname: $_->[0]($_->[1]) goes to those who may train")
      for [ 'ml.bonsai_trial', '' ], [ 'ml.bonsai_train', 'point' ];
    is(holders($dbname, "bonsai_registry.$_->[0]", $_->[1]), '', "$dbname: nobody gets $_->[0]")
      for [ 'trial', '' ], ['trials'], ['trials_id_seq'];
    like(holders($dbname, 'ml.bonsai_trial_score', ''), qr/public/, "$dbname: other functions are public");
    is(holders($dbname, 'ml.bonsai_devices', ''), 'Ann A', "$dbname: old functions keep their grants");
    is(holders($dbname, 'bonsai_registry.versions'), 'backup', "$dbname: so do old tables");

    $node->safe_psql(
        $dbname, q{
        SELECT ml.bonsai_revoke_training('Ann A'), ml.bonsai_revoke_training('lead'),
               ml.bonsai_grant_training('backup')});
    is(holders($dbname, 'ml.bonsai_trial', ''), 'backup', "$dbname: granting and revoking cover it");
}
is(error_of($node, 'DROP ROLE "Ann A", lead'), '', 'nothing is left that depends on the roles');

is(holders('postgres', 'bonsai_trial', ''), '', 'in a new database nobody may train');
$node->safe_psql(
    'open', q{
    CREATE EXTENSION bonsai VERSION '1.0';
    SELECT bonsai_grant_training('public');
    ALTER EXTENSION bonsai UPDATE});
copy_by_dump($node, 'open', 'still_open');
is(holders($_, 'bonsai_trial', ''), 'public', "$_: where everyone may train, everyone gets it")
  for qw(open still_open);

done_testing();
