# A psql that stays connected, and can be left with a statement running.
package Bonsai::Session;

use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;

my $DONE = '-- done --';

# new(NODE, dbname => NAME)
sub new
{
    my ($class, $node, %given) = @_;
    my $self = bless { input => '', output => '' }, $class;
    my @psql = (
        $node->installed_command('psql'), qw(-XAtq -v VERBOSITY=verbose -f -),
        '-d', $node->connstr($given{dbname} // 'postgres'));

    $self->{timer} = IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);
    $self->{run} =
      IPC::Run::start(\@psql, '<', \$self->{input}, '>&', \$self->{output}, $self->{timer});
    $self->{pid} = $self->query('SELECT pg_backend_pid()');
    return $self;
}

sub begin
{
    my ($self, $sql) = @_;
    $self->{timer}->start;
    $self->{input} .= "$sql;\n\\echo $DONE\n";
    $self->{run}->pump_nb while length $self->{input};
    return $self;
}

# Waits for the statement, or for the connection to end. Returns its rows, notices and errors.
sub result
{
    my ($self) = @_;
    $self->{timer}->start;
    $self->{run}->pump while $self->{run}->pumpable && $self->{output} !~ /$DONE\n/;
    my $result = $self->{output} =~ s/\n?$DONE\n//r;
    $self->{output} = '';
    return $result;
}

sub query
{
    my ($self, $sql) = @_;
    return $self->begin($sql)->result;
}

# Ends the client without a word to the server.
sub vanish
{
    my ($self) = @_;
    $self->{timer}->start;
    $self->{run}->signal('KILL');
    $self->{run}->finish;
    return;
}

sub quit
{
    my ($self) = @_;
    $self->{timer}->start;
    $self->{input} .= "\\q\n" if $self->{run}->pumpable;
    $self->{run}->finish;
    return;
}

1;
