#include "runtime/lib/base/signals.h"

#include <sys/signalfd.h>

#include "runtime/lib/base/memory.h"

void signals_for_failed_writes(sighandler_t action)
{
	signal(SIGPIPE, action);
	signal(SIGXFSZ, action);
}

int signals_catch(sigset_t *ret_saved_mask)
{
	static const int passed[] = { SIGINT,  SIGTERM, SIGHUP,   SIGQUIT,
				      SIGUSR1, SIGUSR2, SIGWINCH, SIGCONT };
	struct sigaction current;
	sigset_t caught;

	sigemptyset(&caught);
	for (size_t i = 0; i < COUNT(passed); i++)
		if (sigaction(passed[i], NULL, &current) == 0 && current.sa_handler != SIG_IGN)
			sigaddset(&caught, passed[i]);

	int signals = signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
	if (signals < 0)
		sigemptyset(&caught);
	/* In the background, reading the terminal then fails instead of stopping this process. */
	sigaddset(&caught, SIGTTIN);
	sigprocmask(SIG_BLOCK, &caught, ret_saved_mask);
	return signals;
}
