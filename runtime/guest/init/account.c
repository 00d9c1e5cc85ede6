#include "runtime/guest/init/account.h"

#include <errno.h>
#include <fcntl.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/files/walk.h"
#include "runtime/lib/wire/layout.h"

enum { ACCOUNTS_BYTES_MAX = 16 << 20 };

/* The first line with an id is the one that counts, so `line` goes first. */
static int put_first(const char *path, const char *line, struct error *err)
{
	auto_buffer struct buffer text = { 0 }, old = { 0 };

	if (read_optional(open(path, OPEN_UNTRUSTED), path, ACCOUNTS_BYTES_MAX, &old, err) < 0)
		return -1;
	if (span_starts(buffer_span(&old), line))
		return 0;
	buffer_add_text(&text, line);
	for (struct span rest = buffer_span(&old), other; span_next(&rest, "\n", &other);)
		if (strncmp(other.data, line, strcspn(line, ":") + 1) != 0)
			buffer_printf(&text, "%.*s\n", SPAN_ARGS(other));
	if (file_replace(AT_FDCWD, path, 0644, buffer_span(&text)) == 0)
		return 0;
	error_set(err, errno, "cannot add the user '" SANDBOX_USER "' to the image's %s", path);
	return fail_advising(err, "fix that as root, after 'cordon policy set --user root'");
}

int account_add(bool is_of_e2b, struct error *err)
{
	auto_free char *user = xformat(is_of_e2b ? E2B_ACCOUNT : SANDBOX_ACCOUNT, sandbox_shell());

	return put_first("/etc/passwd", user, err) < 0 ?
		       -1 :
		       put_first("/etc/group", is_of_e2b ? E2B_GROUP : SANDBOX_GROUP, err);
}
