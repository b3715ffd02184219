# A vector is the array of its elements, in training and in scoring.
# Suite: pgvector
use strict;
use warnings;

use Bonsai;
use Test::More;

my $node = start_node('main');
plan skip_all => 'pgvector is not installed'
  unless $node->safe_psql('postgres', "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'");
$node->safe_psql('postgres', 'CREATE EXTENSION vector');

is( $node->safe_psql(
        'postgres', q{
        CREATE TABLE arrays AS
        SELECT CASE WHEN a > 0 THEN ARRAY[a, b / 7, noise]::real[] END AS v, y FROM base;
        CREATE TABLE sized AS SELECT v::vector(3), y FROM arrays;
        CREATE TABLE unsized AS SELECT v::vector, y FROM arrays;
        SELECT count(DISTINCT bonsai_train(t, 'y', '{"n_estimators": 5, "scan_workers": 1}'))
        FROM unnest('{arrays, sized, unsized}'::regclass[]) AS t}),
    1,
    'the same model from a vector as from an array');

my $exact = '{"n_estimators": 10, "learning_rate": 1, "reg_lambda": 0, "objective": "regression"}';
is( $node->safe_psql(
        'postgres', qq{
        CREATE TABLE embedded AS SELECT ARRAY[b, a / 7]::vector AS v, a AS y FROM base;
        SELECT bool_and(round(bonsai_predict(m, e)) = y),
               bool_and(bonsai_predict(m, e) = bonsai_predict(m, to_jsonb(e))),
               bool_and(bonsai_predict(m, e) = bonsai_predict(m, ROW(v::real[])))
        FROM embedded e, bonsai_train('embedded', 'y', '$exact') m}),
    't|t|t',
    'and the same predictions');

for my $type (qw(halfvec sparsevec)) {
    is( $node->safe_psql(
            'postgres', qq{
            CREATE TABLE ${type}s AS SELECT ARRAY[b, 0, a / 7]::vector::$type AS v, a AS y FROM base;
            SELECT bool_and(round(bonsai_predict(m, e)) = y),
                   bool_and(bonsai_predict(m, e) = bonsai_predict(m, to_jsonb(e)))
            FROM ${type}s e, bonsai_train('${type}s', 'y', '$exact') m}),
        't|t',
        "a $type has a number for each element, also as text");
    like(
        ($node->psql('postgres', "SELECT bonsai_continue(bonsai_train('${type}s', 'y', '$exact'), 'embedded')"))[2],
        qr/ERROR:  column "v" has type vector/,
        'and a vector cannot continue its model');
}

done_testing();
