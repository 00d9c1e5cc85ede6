#include "runtime/frontends/remote/transport.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/base/signals.h"
#include "runtime/lib/wire/protocol.h"

enum { PARTING_MS = 250 };

static const struct {
	const char *scheme;
	int (*command_line)(const char *address, bool unattended, struct strings *argv,
			    struct error *err);
} kinds[] = {
	{ "ssh://", ssh_command_line },
};

static bool may_ask_the_user(void)
{
	auto_fd int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_CLOEXEC);

	return terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
}

/*
 * A signal to this process group is for the far command, so the program leaves the group, unless it
 * may need the terminal for a password. Then Ctrl-C and Ctrl-\ are blocked, since ssh would put
 * handlers of its own in the place of SIG_IGN.
 */
static void become(char *const *argv, int socket)
{
	sigset_t keys;

	sigemptyset(&keys);
	if (may_ask_the_user() || setsid() < 0) {
		sigaddset(&keys, SIGINT);
		sigaddset(&keys, SIGQUIT);
	}
	sigprocmask(SIG_SETMASK, &keys, NULL);
	signals_for_failed_writes(SIG_DFL);
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && dup2(socket, STDIN_FILENO) >= 0 &&
	    dup2(socket, STDOUT_FILENO) >= 0)
		execvp(argv[0], argv);
	fprintf(stderr, "cordon: cannot run %s: %s; install it\n", argv[0], strerror(errno));
	_exit(EXIT_NOT_FOUND);
}

static int start(struct transport *transport, char *const *argv, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, errno, "cannot make a socket for %s", argv[0]);

	auto_fd int theirs = ends[1];
	*transport = (struct transport){ fork(), ends[0] };
	if (transport->pid == 0)
		become(argv, theirs);
	return transport->pid < 0 ? fail(err, errno, "cannot run %s", argv[0]) : 0;
}

int transport_open(struct transport *transport, const char *url, bool unattended, struct error *err)
{
	auto_strings struct strings argv = { 0 };

	for (size_t i = 0; i < COUNT(kinds); i++) {
		if (!span_starts(span_of(url), kinds[i].scheme))
			continue;
		if (kinds[i].command_line(url + strlen(kinds[i].scheme), unattended, &argv, err) <
		    0)
			return -1;
		return start(transport, argv.items, err);
	}
	return fail(err, ERR_INVALID,
		    "this is not a gateway's address; write ssh://[USER@]HOST[:PORT]");
}

/* Closing ends the far side, and so the program. Over a dead network that would not notice. */
void transport_close(struct transport *transport)
{
	close_fd(&transport->socket);
	if (transport->pid <= 0)
		return;

	auto_fd int pidfd = process_open(transport->pid, 0);
	if (poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, PARTING_MS) <= 0)
		kill(transport->pid, SIGTERM);
	TEMP_FAILURE_RETRY(waitpid(transport->pid, NULL, 0));
	transport->pid = 0;
}
