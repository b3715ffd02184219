# Usage: perl tap.pl TALLY JOBS TEST...
# Runs programs and Perl scripts that print TAP, and appends "passed failed skipped" to TALLY.
# Each skip is a line of its own there, which ends with the reason.
use strict;
use warnings;
use TAP::Harness;

# A run that is cut short must still show which tests had passed.
$| = 1;

my ($tally, $jobs, @tests) = @ARGV;
my $harness = TAP::Harness->new(
    {
        jobs      => $jobs,
        timer     => 1,
        failures  => 1,
        verbosity => $ENV{VERBOSE} ? 1 : 0,
        exec      => sub { $_[1] =~ /\.pl$/ ? [ $^X, $_[1] ] : [ $_[1] ] },
    });

my @skips;
$harness->callback(
    made_parser => sub {
        $_[0]->callback(test => sub { push @skips, $_[0]->explanation if $_[0]->has_skip });
    });

my ($passed, $failed) = (0, 0);
for my $test ($harness->runtests(@tests)->parsers) {
    $passed += $test->passed - $test->skipped;
    push @skips, $test->skip_all if $test->skip_all;
    # A test that dies between two checks has failed, though no check has.
    $failed += $test->failed || ($test->has_problems ? 1 : 0);
}

open my $out, '>>', $tally or die "could not open $tally: $!";
print $out "$passed $failed 0\n", map { "0 0 1 $_\n" } @skips;
close $out or die "could not write $tally: $!";
