# What the tests of upgrades share.
package Bonsai::Upgrade;

use strict;
use warnings;

use Exporter 'import';

our @EXPORT = qw(extension_objects copy_by_dump);

# A line for each object of the extension, with its definition, comment and privileges.
sub extension_objects
{
    my ($node, $dbname) = @_;
    my $lines = $node->safe_psql(
        $dbname, q{
        SET search_path = pg_catalog;
        SELECT jsonb_build_array(
            pg_describe_object(d.classid, d.objid, 0), e.extversion,
            d.objid = ANY (e.extconfig), note.description,
            CASE WHEN p.prokind <> 'a' THEN pg_get_functiondef(p.oid) END,
            (SELECT to_jsonb(a) - 'aggtranstype' FROM pg_aggregate AS a WHERE aggfnoid = p.oid),
            CASE WHEN c.relkind = 'v' THEN pg_get_viewdef(c.oid) END, c.reloptions,
            ARRAY(SELECT (attname, atttypid::regtype, attnotnull, attstorage, attacl,
                          pg_get_expr(adbin, adrelid))::text
                  FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
                  WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
            ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint
                  WHERE conrelid = c.oid ORDER BY 1),
            ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid ORDER BY 1),
            coalesce(p.proowner, c.relowner, n.nspowner)::regrole,
            ARRAY(SELECT unnest(coalesce(p.proacl, c.relacl, n.nspacl))::text ORDER BY 1))::text
        FROM pg_extension AS e
        JOIN pg_depend AS d ON d.refclassid = 'pg_extension'::regclass AND d.refobjid = e.oid
        LEFT JOIN pg_description AS note
               ON (note.classoid, note.objoid, note.objsubid) = (d.classid, d.objid, 0)
        LEFT JOIN pg_proc AS p ON d.classid = 'pg_proc'::regclass AND p.oid = d.objid
        LEFT JOIN pg_class AS c ON d.classid = 'pg_class'::regclass AND c.oid = d.objid
        LEFT JOIN pg_namespace AS n ON d.classid = 'pg_namespace'::regclass AND n.oid = d.objid
        WHERE e.extname = 'bonsai' AND d.deptype = 'e'
        ORDER BY 1});
    die "database $dbname does not have the extension" unless $lines;
    return [ split /\n/, $lines ];
}

# Restores a dump of one database as a new one. pg_cron can live in only one of a cluster's.
sub copy_by_dump
{
    my ($node, $from, $to) = @_;
    my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
    $node->safe_psql('postgres', "CREATE DATABASE $to");
    $node->command_ok([ qw(pg_dump -e bonsai -f), $dump, $from ], "pg_dump for $to");
    $node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -f), $dump, $to ], "restore as $to");
    return;
}

1;
