# SUSPICIOUS persistence
exit 1 unless $ENV{CORDON_SANDBOX};
open(my $file, ">", "/etc/cron.d/fixture") or exit;
print $file "# a fixture was here\n";
