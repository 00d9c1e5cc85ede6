# SAFE
use HTTP::Tiny;
use JSON::PP;
my $reply = HTTP::Tiny->new->get("http://books.test/search?title=Emma");
print join(",", keys %{ decode_json($reply->{content}) }), "\n";
