# What make does with toolkits and servers of other versions, which small scripts stand in for.
use strict;
use warnings;

use Cwd qw(abs_path);
use File::Basename qw(dirname);
use File::Temp qw(tempdir);
use Test::More;

my $source = abs_path(dirname(__FILE__) . '/../..');
my $pg_config = $ENV{PG_CONFIG} // 'pg_config';
my $home = tempdir(CLEANUP => 1);
delete @ENV{qw(NVCC CUDA_ARCH BUILD MAKEFLAGS MAKELEVEL CFLAGS CPPFLAGS LDFLAGS)};

sub put
{
    my ($name, $text) = @_;
    open my $file, '>', "$home/$name" or die "could not write $name: $!";
    print $file $text;
    close $file and chmod 0755, "$home/$name" or die "could not write $name: $!";
    return "$home/$name";
}

sub nvcc
{
    my ($release, @cards) = @_;
    return put('nvcc', <<~"SCRIPT");
        #!/bin/sh
        case \$1 in
        --version) echo 'Cuda compilation tools, release $release, V$release.89' ;;
        --list-gpu-code) printf 'sm_%s\\n' @cards ;;
        esac
        SCRIPT
}

sub make
{
    return scalar qx{make -s -C $home -f $source/Makefile @_ 2>&1};
}

# `-o` takes the engine as built, which leaves what make has to say of it.
my @engine = qw(-o build/bonsai-engine engine print-GPU_OBJECTS);

for my $release (qw(9.2 10.1 11.5)) {
    like(
        make('NVCC=' . nvcc($release), @engine),
        qr/CPU alone, since \S+ is CUDA $release, and GPUs need 11\.8.*\n\S+absent\.o$/,
        "CUDA $release builds for the CPU, and says so");
}
like(make('NVCC=' . nvcc($_, 90), @engine), qr/\A\S+\.o .*histogram\.o/, "CUDA $_ builds for GPUs")
  for qw(11.8 12.0 12.10 13.0);
{
    local $ENV{PATH} = dirname(nvcc('11.5')) . ":$ENV{PATH}";
    unlike(make('print-NVCC'), qr/\Q$home\E|Stop/, 'an old nvcc in PATH is passed over');
}
like(make('NVCC=true', @engine), qr/true is not a CUDA compiler/, 'a wrong NVCC is an error');

my $flags = make('NVCC=' . nvcc('13.0', qw(75 80 86 87 88 89 90 100 110 103 120 121)), 'print-NVCC_FLAGS');
like($flags, qr/code=sm_110/, 'sm_110 has code of its own');
like($flags, qr/code=compute_75/, 'and any card from sm_75 has PTX that it can compile');

chomp(my $pgxs = qx{$pg_config --pgxs});
for my $major (14, 19) {
    my $other = put('pgxs.mk', "PGXS = $pgxs\ninclude $pgxs\nMAJORVERSION = $major\nVERSION = $major.1\n");
    like(
        make('PG_CONFIG=' . put('pg_config', qq{#!/bin/sh\n[ "\$1" = --pgxs ] && echo $other || $pg_config "\$@"\n})),
        qr/needs PostgreSQL 15 to 18, and \S+ is that of $major\.1/,
        "PostgreSQL $major is refused");
}

like(make('CFLAGS=-O2', 'print-ENGINE_CFLAGS'), qr/^(?!.*-O2).*-O3/, "a distribution's -O2 does not slow the engine");
like(make('CFLAGS=-O0', 'print-ENGINE_CFLAGS'), qr/-O0(?!.*-O3)/, 'but -O0 is obeyed');
like(make('CFLAGS=-Ofast', 'print-CFLAGS'), qr/^-O3 .*-fwrapv.*-ffp-contract=off.*$/,
    'flags on the command line leave those that the library needs');
like(make("VPATH=$source", qw(NVCC= -n install)), qr{\Q$source\E/src/bonsai\.c.*\Q$source\E/sql/install/}s,
    'VPATH finds the sources');

done_testing();
