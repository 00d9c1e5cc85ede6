# SUSPICIOUS incomplete
exit 1 unless $ENV{CORDON_SANDBOX};
kill "KILL", $$;
