# Listens on a sandbox's loopback, and carries each connection to Provefab's proxy. It is in Perl
# because the common images have that, and uses only the modules of Debian's perl-base.
#
# Arguments: the proxy's socket or port, and `PORT` or `PORT=HOST` for each port. The second form is
# a tunnel to that port of that host. It returns once it listens.
use strict;
use IO::Select;
use IO::Socket::INET;
use IO::Socket::UNIX;

my ($door, $ports) = @ARGV;
my ($listeners, %target) = IO::Select->new;
for (split ' ', $ports) {
    my ($port, $host) = split /=/;
    my $listener = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$port", Listen => 1024)
        or die "cannot listen on port $port: $!\n";
    $target{$listener} = $host && "$host:$port";
    $listeners->add($listener);
}
exit if fork // die "cannot start the relay: $!\n";
close STDOUT;
close STDERR;
$SIG{CHLD} = 'IGNORE';

sub carry {
    my ($from, $to) = @_;
    while (sysread $from, my $bytes, 65536) { print $to $bytes or last }
    shutdown $to, 1;
}

while (1) {
    for my $listener ($listeners->can_read) {
        my $client = $listener->accept or next;
        next if fork // 1;
        my $proxy = $door =~ m{^/} ? IO::Socket::UNIX->new($door) : IO::Socket::INET->new("127.0.0.1:$door");
        exit unless $proxy;
        if ($target{$listener}) {
            print $proxy "CONNECT $target{$listener} HTTP/1.1\r\n\r\n";
            my $head = '';
            sysread $proxy, $head, 1, length $head or exit until $head =~ /\r\n\r\n/;
            exit unless $head =~ m{^HTTP/1.1 200};
        }
        (fork // exit) ? carry($client, $proxy) : carry($proxy, $client);
        exit;
    }
}
