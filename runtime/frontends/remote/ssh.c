/* ssh://[USER@]HOST[:PORT][/PROGRAM], through the user's own ssh, keys and settings. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/frontends/remote/transport.h"
#include "runtime/lib/base/span.h"

/* What means the same to ssh, to a ProxyCommand's shell and to any login shell. */
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { FOLDER_BYTES_MAX = 48 }; /* ssh adds 58, and a socket's path has room for 107 */

struct destination {
	struct span user, host, port, program;
};

static bool is_made_of(struct span word, const char *bytes)
{
	return word.length > 0 && !span_starts(word, "-") && span_while(word, bytes) == word.length;
}

static bool parse(struct span address, struct destination *to)
{
	struct span rest = span_first(address, span_until(address, "/"));
	uint64_t port = 0;

	to->program = span_after(address, rest.length);
	if (to->program.length <= 1)
		to->program = span_of("cordon");
	if (span_has(rest, '@') &&
	    (!span_split(rest, '@', &to->user, &rest) || !is_made_of(to->user, PLAIN)))
		return false;

	bool bracketed = span_starts(rest, "[");
	if (!bracketed)
		span_take(&rest, span_until(rest, ":"), &to->host);
	else if (!span_split(span_after(rest, 1), ']', &to->host, &rest))
		return false;
	to->port = span_after(rest, 1);
	if (rest.length > 0 &&
	    (!span_starts(rest, ":") || !span_to_number(to->port, UINT16_MAX, &port) || port == 0))
		return false;
	return is_made_of(to->host, bracketed ? PLAIN ":" : PLAIN) &&
	       is_made_of(to->program, PLAIN "/");
}

/* Whoever can reach a socket in it is logged in to the far host. */
static int make_private_folder(char **ret_folder, struct error *err)
{
	const char *runtime = getenv("XDG_RUNTIME_DIR");
	bool suits = runtime && *runtime == '/' && is_made_of(span_of(runtime), PLAIN "/") &&
		     strlen(runtime) + strlen("/cordon-ssh") <= FOLDER_BYTES_MAX;
	struct stat status;

	*ret_folder = suits ? xformat("%s/cordon-ssh", runtime) :
			      xformat("/tmp/cordon-ssh-%u", geteuid());
	if ((mkdir(*ret_folder, 0700) < 0 && errno != EEXIST) || lstat(*ret_folder, &status) < 0)
		error_set(err, errno, "cannot make '%s' for the shared connection", *ret_folder);
	else if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & 077)
		error_set(err, ERR_DENIED, "'%s' is not a folder that only you can enter",
			  *ret_folder);
	else
		return 0;
	return fail_advising(err, "remove it, or set XDG_RUNTIME_DIR to a folder of your own");
}

int ssh_command_line(const char *address, bool unattended, struct strings *argv, struct error *err)
{
	/* As scp does, it switches off what the user's settings have for logins. */
	static const char *const fixed[] = {
		"ssh",
		"-Tax",
		"-oClearAllForwardings=yes",
		"-oPermitLocalCommand=no",
		"-oRemoteCommand=none",
		"-oControlMaster=auto",
		"-oControlPersist=5m",
		"-oServerAliveInterval=20",
	};
	struct destination to = { 0 };
	auto_free char *folder = NULL;

	if (!parse(span_of(address), &to))
		return fail(
			err, ERR_INVALID,
			"this is not ssh://[USER@]HOST[:PORT][/PROGRAM] in letters, digits, '.', "
			"'_' and '-'; put anything else under a Host in ~/.ssh/config");
	if (make_private_folder(&folder, err) < 0)
		return -1;
	for (size_t i = 0; i < COUNT(fixed); i++)
		strings_add(argv, fixed[i]);
	strings_adopt(argv, xformat("-oControlPath=%s/%%C", folder));
	if (unattended)
		strings_add(argv, "-oBatchMode=yes");
	if (to.user.length > 0)
		strings_adopt(argv, xformat("-l%.*s", SPAN_ARGS(to.user)));
	if (to.port.length > 0)
		strings_adopt(argv, xformat("-p%.*s", SPAN_ARGS(to.port)));
	strings_add(argv, "--");
	strings_adopt(argv, span_dup(to.host));
	strings_adopt(argv, xformat("%.*s " SERVE_GATEWAY, SPAN_ARGS(to.program)));
	return 0;
}
