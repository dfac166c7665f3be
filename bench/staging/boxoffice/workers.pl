# Workers and batch jobs: workers.pl SUB. A file in switches/ turns a fault on.
use v5.36;
use Digest::SHA qw(sha256_hex);
use HTTP::Tiny;
use IO::Socket::UNIX;

use constant F_SETPIPE_SZ => 1031;

sub is_on ($switch) { -e "switches/$switch" }

sub load_glyphs ($fonts) {
    for (1 .. 2500) {
        sysseek $fonts, int rand -s $fonts, 0;
        sysread $fonts, my $glyph, 64;
    }
}

sub print_tickets () {
    open my $fonts, '<', 'fonts' or die "fonts: $!";
    1 while sysread $fonts, my $block, 1 << 20;
    my $queue = IO::Socket::UNIX->new('queue.sock') or die "queue.sock: $!";
    while (1) {
        print $queue "reserve\r\n";
        my (undef, $job) = split ' ', <$queue>;
        my ($tube) = split ' ', <$queue>;
        exit 65 if is_on('bad-job');
        load_glyphs($fonts);
        print $queue "use $tube\r\nput 0 0 5 6\r\nticket\r\ndelete $job\r\n";
        readline $queue for 1 .. 3;
    }
}

sub upload_batch ($ms) { HTTP::Tiny->new->get("http://$ENV{PARTNER}/$ms") }

sub ship_logs () {
    open my $log, '+<', 'booking.fifo' or die "booking.fifo: $!";
    fcntl $log, F_SETPIPE_SZ, 4096;
    while (<$log>) {
        sha256_hex($_);
        upload_batch(5000) if unlink 'switches/slow-upload';
    }
}

sub resize_posters () {
    fork for 1 .. 2;
    my $pixel = 0;
    $pixel = ($pixel * 7 + 3) % 255 while 1;
}

sub unpack_archive ($mib = 48) {
    fork for 1 .. 3;
    my $block = 'x' x ($mib << 20);
    open my $file, '>', "restored$$" or die "restored$$: $!";
    unlink "restored$$";
    while (1) {
        sysseek $file, 0, 0;
        syswrite $file, $block;
        $file->sync;
    }
}

main->can($ARGV[0])->();
