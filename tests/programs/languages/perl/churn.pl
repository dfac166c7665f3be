# For SECONDS of CPU time, makes and drops packages, subs and closures whose names and lines hold
# the number of their round. It logs when each round began.
use strict;
use Symbol 'delete_package';
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

my ($seconds, $path) = @ARGV;
my $source = <<'SOURCE';
package Box_N; sub leaf_N { my $sum = 0; $sum += $_ for 1 .. 3; $sum }
sub closure_N { my $kept = shift; sub { leaf_N($kept) }->() }
sub method_N { closure_N($_) for 1 .. 3 }
sub sorted_N { Box_N->method_N; 0 }
sub outer_N { my @all = sort sorted_N 1 .. 150 }
outer_N();
SOURCE
open my $log, '>', $path or die "$path: $!";
for (my $round = 0; (times)[0] < $seconds; $round++) {
    my $number = sprintf '%06d', $round;
    printf $log "%.0f\n", 1e9 * clock_gettime(CLOCK_MONOTONIC);
    eval sprintf("#line %d round_$number\n", 1 + $round % 7) . $source =~ s/_N/_$number/gr;
    die $@ if $@;
    delete_package("Box_$number");
}
