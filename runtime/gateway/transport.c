#include "runtime/gateway/transport.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/fd.h"
#include "runtime/base/protocol.h"

static const struct {
	const char *scheme;
	int (*command_line)(const char *address, bool unattended, struct strings *argv,
			    struct error *err);
} kinds[] = {
	{ "ssh://", ssh_command_line },
};

/*
 * It stays in this process group, to ask for a password. Ctrl-C and Ctrl-\ are for the far command,
 * so they are blocked: ssh would put handlers of its own in the place of SIG_IGN.
 */
static void become(char *const *argv, int socket)
{
	sigset_t keys;

	sigemptyset(&keys);
	sigaddset(&keys, SIGINT);
	sigaddset(&keys, SIGQUIT);
	sigprocmask(SIG_SETMASK, &keys, NULL);
	signal(SIGPIPE, SIG_DFL);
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
	return fail(err, 0, "this is not a gateway's address; write ssh://[USER@]HOST[:PORT]");
}

/* Closing is what ends the far side. Over a dead network the program would not notice. */
void transport_close(struct transport *transport)
{
	close_fd(&transport->socket);
	if (transport->pid > 0 && kill(transport->pid, SIGTERM) == 0)
		TEMP_FAILURE_RETRY(waitpid(transport->pid, NULL, 0));
	transport->pid = 0;
}
