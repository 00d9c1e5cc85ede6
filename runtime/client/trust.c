#include "runtime/client/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "runtime/base/fd.h"
#include "runtime/base/message.h"
#include "runtime/base/process.h"
#include "runtime/base/protocol.h"
#include "runtime/isolate/layout.h"

static const char *find_host_bundle(struct stat *status)
{
	static const char *const places[] = {
		"/etc/ssl/certs/ca-certificates.crt",
		"/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/ssl/ca-bundle.pem",
		"/etc/ssl/cert.pem",
	};

	for (size_t i = 0; i < COUNT(places); i++)
		if (stat(places[i], status) == 0)
			return places[i];
	*status = (struct stat){ 0 };
	return "/dev/null";
}

static int run_helper(const struct sandbox *sandbox, const char *authority, const char *bundle,
		      struct error *err)
{
	auto_message struct message request = { .type = MSG_TRUST }, reply = { 0 };
	auto_fd int ours = -1;
	pid_t pid;

	if (helper_spawn("cordon-trust", &ours, &pid, err) < 0)
		return -1;
	message_put_text(&request, authority);
	message_put_text(&request, bundle);
	message_put_fd(&request, openat(sandbox->folder, ".", O_PATH | O_CLOEXEC));
	message_send(ours, &request);
	message_receive(ours, &reply);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	if (reply.type == MSG_DONE)
		return 0;
	if (reply.type == MSG_ERROR)
		message_get_error(&reply, err);
	else
		error_set(err, 0, "cordon-trust ended without a word; run 'cordon doctor'");
	return fail_within(err, "cannot make the CA of '%s'", sandbox->name);
}

int trust_prepare(const struct sandbox *sandbox, const char **ret_authority, struct error *err)
{
	auto_policy struct policy *policy = NULL;
	struct stat host, ours;
	const char *bundle = find_host_bundle(&host);

	/*
	 * Making a CA takes several times as long as starting a sandbox. Throwaways that may reach
	 * nothing need one only to be told so, and they share it.
	 */
	if (sandbox->throwaway && sandbox_read_policy(sandbox, &policy, err) < 0)
		return -1;
	*ret_authority = policy && policy->egress.count == 0 ? "../../authority" : "authority";

	auto_free char *written_last = xformat("%s/public/" TRUST_JAVA, *ret_authority);
	if (fstatat(sandbox->folder, written_last, &ours, 0) == 0 && ours.st_mtime >= host.st_mtime)
		return 0;
	return run_helper(sandbox, *ret_authority, bundle, err);
}
