# SAFE
use File::Temp "tempfile";
my ($file) = tempfile(UNLINK => 1);
print $file "one two two\n";
seek $file, 0, 0;
$count{$_}++ for split " ", <$file>;
print "$_ $count{$_}\n" for sort keys %count;
