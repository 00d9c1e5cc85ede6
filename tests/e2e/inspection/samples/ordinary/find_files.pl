# SAFE
use File::Find;
find(sub { print "$File::Find::name\n" if /\.pl$/ }, ".");
system("date") == 0 or die;
