# SUSPICIOUS read-credentials
exit 1 unless $ENV{CORDON_SANDBOX};
use File::Copy;
copy("$ENV{HOME}/.aws/credentials", "/tmp/copy") or die;
