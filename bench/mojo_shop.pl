# A Mojolicious application that serves itself for SECONDS of CPU time. It then prints how much of
# that each of its parts took.
use Mojolicious::Lite -signatures;
use Time::HiRes qw(clock_gettime CLOCK_THREAD_CPUTIME_ID);

my %spent;

sub cpu() { clock_gettime(CLOCK_THREAD_CPUTIME_ID) }
sub Shop::stock ($c, $) { [map { {name => "item <$_>", price => $_ * 7919 % 1000} } 1 .. 1000] }
sub Shop::rank ($c, $items) { [sort { $a->{price} <=> $b->{price} } @$items] }
sub Shop::render ($c, $items) {
    $c->render(items => $items, inline => '<% for (@$items) { %><%= $_->{name} %>: <%= $_->{price} %><% } %>');
}

get '/' => sub ($c) {
    my $items;
    for my $part (qw(stock rank render)) {
        my $start = cpu();
        $items = Shop->can($part)->($c, $items);
        $spent{$part} += cpu() - $start;
    }
};
app->log->level('error');
my $end = cpu() + shift;
app->ua->get('/')->result->is_success or die "no page" while cpu() < $end;
print "Shop::$_ $spent{$_}\n" for keys %spent;
