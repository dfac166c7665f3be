# Plays the scenes that are named as arguments. A comment in brackets marks a line for the tests.
use strict;
use utf8;
use List::Util 'first';

sub spin { my $sum = 0; $sum += $_ for 1 .. 100000; return 0 } # [spin]

sub Cart::total {
    return spin(); # [total]
}

sub repeat {
    my ($seconds, $work) = @_;
    my $end = (times)[0] + $seconds;
    $work->() while (times)[0] < $end; # [repeat]
}

sub café {
    eval {
        first { Cart->total } 1; # [first]
    };
}

sub steady {
    repeat($_[0] // 0.3, \&café); # [steady]
}

sub in_thread {
    require threads;
    threads->create(sub { steady(0.1) })->join; # [in_thread]
}

sub in_child {
    fork or steady(0.1), exit; # [in_child]
    wait;
}

sub nap {
    select undef, undef, undef, 0.06; # [nap]
}

sub touch {
    my $text = 'x' x (time ? 30 << 20 : 0); # [touch]
}

sub descend {
    my $depth = $_[0] // 1000;
    $depth ? descend($depth - 1) : steady(0.05);
}

sub crash {
    unpack 'p', pack 'Q', 8; # [crash]
}

sub linger {
    syswrite STDOUT, "ready\n";
    <STDIN>; # [linger]
}

main->can($_)->() for @ARGV; # [main]
