#include "runtime/api/internal/link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "policy/profile.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/restoring.h"
#include "runtime/api/internal/secrets.h"
#include "runtime/api/internal/tools.h"
#include "runtime/host/store/journal.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/files/gitpaths.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/protocol.h"

enum { ATTEMPTS_MAX = 5, STOP_PATIENCE_MS = 5000, SETTLE_CHECK_MS = 1 };

int link_connect(struct session *session, struct error *err)
{
	if (session->keeper >= 0 || !session_is_made(session))
		return session->keeper >= 0;

	struct sockaddr_un address = sandbox_control_address(&session->sandbox);
	auto_fd int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0) {
		session->keeper = take_fd(&fd);
		return 1;
	}
	if (errno == ENOENT || errno == ECONNREFUSED)
		return 0;
	return fail(err, errno, "cannot reach the keeper of '%s'", session->sandbox.name);
}

/* A keeper whose starter was killed goes on starting, and has its lock before its socket. */
int link_connect_settled(struct session *session, struct error *err)
{
	for (;; poll(NULL, 0, SETTLE_CHECK_MS)) {
		int connected = link_connect(session, err);
		int state =
			connected == 0 ? sandbox_state(&session->sandbox, err) : SANDBOX_STOPPED;

		if (state <= SANDBOX_STOPPED)
			return state < 0 ? -1 : connected;
	}
}

int link_receive(struct session *session, struct message *reply, struct error *err)
{
	const char *name = session->sandbox.name;
	int got = message_receive(session->keeper, reply), cause = got < 0 ? errno : 0;

	/* A reset is reported ahead of what the keeper said before it went. */
	if (cause == ECONNRESET)
		got = message_receive(session->keeper, reply);

	if (got > 0 && reply->type != MSG_ERROR)
		return 0;
	if (got > 0) {
		message_get_error(reply, err);
		return -1;
	}
	close_fd(&session->keeper);
	if (cause == EPROTONOSUPPORT)
		return fail(err, ERR_UNAVAILABLE,
			    "another version of Cordon started '%s'; run 'cordon stop %s'", name,
			    name);
	error_set(err, ERR_UNAVAILABLE,
		  "the keeper of '%s' has ended, and the sandbox's processes with it; its "
		  "files remain, and the next command starts it again",
		  name);
	err->code = cause;
	return -1;
}

static int put_host_folders(const struct store *store, struct message *start, struct error *err)
{
	auto_free char *state = NULL, *helpers = NULL, *settings = profile_settings_folder();
	auto_free char *here = store->path[0] == '/' ? NULL : getcwd(NULL, 0);
	auto_free char *named = xformat("%s/%s", here ? here : "", store->path);

	if (store_real_path(store, &state, err) < 0 || helper_folder(&helpers, err) < 0)
		return -1;

	auto_free char *program = helper_program(helpers);
	const char *const folders[] = { state, named, settings, path_home(), program, helpers };
	for (size_t i = 0; i < COUNT(folders); i++)
		message_put_text(start, folders[i]);

	auto_git_user struct git_user git = { 0 };
	git_user_find(&git);
	message_put_list(start, git.prefixes.items);
	message_put_list(start, git.files.items);
	return 0;
}

static int describe_start(struct session *session, struct message *start, struct error *err)
{
	const struct sandbox *sandbox = &session->sandbox;
	bool salvages = session->only_copies_out && sandbox_check(sandbox, err) < 0 &&
			err->code == SANDBOX_DAMAGED;
	auto_policy struct policy *policy = salvages ? policy_empty() : NULL;
	int alive;

	if (salvages)
		session_notify(session,
			       "'%s' is damaged, so this copy sees its own files and no mount or "
			       "grant; see 'cordon doctor'",
			       sandbox->name);
	if ((!salvages && sandbox_read_policy(sandbox, &policy, err) < 0) ||
	    tools_follow(session, &policy, err) < 0)
		return -1;
	message_put_text(start, sandbox->name);
	message_put_number(start, sandbox->throwaway);
	message_put_number(start, sandbox->throwaway || sandbox->claim >= 0);
	message_put_number(start, salvages);
	message_copy_fd(start, FD_SANDBOX, sandbox->folder);

	if (put_host_folders(&session->store, start, err) < 0 ||
	    sandbox_lock(sandbox, LOCK_ALIVE, &alive, err) < 0)
		return -1;
	message_put_fd(start, FD_ALIVE_LOCK, alive);
	if (secrets_put(session, policy, NULL, NULL, start, err) < 0)
		return -1;
	return secrets_put_inference(&session->store, start, err);
}

int link_prepare(struct session *session, struct error *err)
{
	return session->spare >= 0 ? 0 : helper_spawn("cordon-keeper", &session->spare, NULL, err);
}

static int start_keeper(struct session *session, struct error *err)
{
	auto_message struct message start = { .type = MSG_START }, reply = { 0 };

	if (link_prepare(session, err) < 0 || restoring_finish(session, err) < 0 ||
	    describe_start(session, &start, err) < 0)
		return -1;
	if (message_send(session->spare, &start) < 0 && errno != EPIPE && errno != ECONNRESET)
		return fail(err, errno, "cannot send to the keeper of '%s'", session->sandbox.name);
	session->keeper = take_fd(&session->spare);
	message_free(&start); /* the lock is the keeper's now */
	/* Nobody else is waiting to start a throwaway, so its first request can follow at once. */
	if (session->sandbox.throwaway || link_receive(session, &reply, err) == 0)
		return 0;
	if (session->keeper < 0)
		error_set(err, ERR_UNAVAILABLE,
			  "the keeper of '%s' ended at once; run 'cordon doctor'",
			  session->sandbox.name);
	close_fd(&session->keeper);
	return -1;
}

int link_start(struct session *session, struct error *err)
{
	const struct sandbox *sandbox = &session->sandbox;
	auto_fd int changing = -1;
	int connected = link_connect(session, err);

	if (connected != 0)
		return connected < 0 ? -1 : 0;

	int locked = sandbox_lock(sandbox, LOCK_CHANGE, &changing, err);
	if (!sandbox_exists(&session->store, sandbox))
		return fail(err, ERR_NOT_FOUND, "the sandbox '%s' was deleted just now",
			    sandbox->name);
	connected = locked < 0 ? -1 : link_connect_settled(session, err);
	if (connected != 0)
		return connected < 0 ? -1 : 0;

	/* What its first keeper held, such as the evidence of an inspection, is gone. */
	if (sandbox->throwaway && faccessat(sandbox->folder, "meter", F_OK, 0) == 0)
		return fail(err, ERR_UNAVAILABLE, "the throwaway sandbox '%s' has been stopped",
			    sandbox->name);
	return start_keeper(session, err);
}

int link_ask(struct session *session, bool start, const struct message *request,
	     struct message *reply, struct error *err)
{
	for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
		int connected = start ? (link_start(session, err) < 0 ? -1 : 1) :
					link_connect(session, err);

		if (connected <= 0)
			return connected;

		int unsent = message_send(session->keeper, request) < 0 ? errno : 0;
		if (unsent != 0 && unsent != EPIPE && unsent != ECONNRESET)
			return fail(err, unsent, "cannot send to the keeper of '%s'",
				    session->sandbox.name);
		if (link_receive(session, reply, err) == 0)
			return 1;
		/* A reset, unlike a plain end, means that the request was never read. */
		if (session->keeper >= 0 || (unsent == 0 && err->code != ECONNRESET))
			return -1;
	}
	return -1;
}

void link_log(struct session *session, const char *event, const char *detail)
{
	auto_message struct message order = { .type = MSG_LOG }, reply = { 0 };
	struct error ignored; /* as on a full disk, the record is lost and nothing else */

	message_put_text(&order, event);
	message_put_text(&order, detail);
	if (link_ask(session, false, &order, &reply, &ignored) == 0)
		sandbox_log(&session->sandbox, journal_lifecycle(event, detail));
}

static bool hangs_up_within(int socket, int milliseconds)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = socket }, 1, milliseconds)) > 0;
}

/* For a keeper that does not answer. While its socket is open, the id is still its own. */
static int kill_keeper(struct session *session, struct error *err)
{
	struct ucred peer = { 0 };
	socklen_t length = sizeof(peer);

	close_fd(&session->keeper); /* the starter's socket names the starter as its peer */
	if (link_connect(session, err) <= 0)
		return 0;
	getsockopt(session->keeper, SOL_SOCKET, SO_PEERCRED, &peer, &length);

	auto_fd int pidfd = process_open(peer.pid, 0);
	if (hangs_up_within(session->keeper, 0) || process_signal(pidfd, SIGKILL) == 0)
		return 0;
	return fail(err, errno, "the keeper of '%s' does not answer, and cannot be killed",
		    session->sandbox.name);
}

int link_stop_keeper(struct session *session, struct error *err)
{
	int result = link_connect_settled(session, err);

	if (result > 0) {
		message_send(session->keeper, &(struct message){ .type = MSG_STOP });
		if (!hangs_up_within(session->keeper, STOP_PATIENCE_MS))
			result = kill_keeper(session, err);
	}
	close_fd(&session->keeper);
	return result < 0 ? -1 : 0;
}
