#include "runtime/confined/image/upper.h"

#include <errno.h>
#include <sys/xattr.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/walk.h"
#include "runtime/lib/isolate/aliases.h"

/* update-ca-certificates makes this for the CA, and a link to it that is named by a hash. */
#define AUTHORITY_LINK "/etc/ssl/certs/cordon.pem"

bool upper_leaves_out(const struct upper *upper, const char *path, const char *target)
{
	auto_free char *folder = path_parent(path), *reached = path_clean(folder, target);

	for (size_t i = 0; i < COUNT(folder_aliases); i++)
		if (!folder_aliases[i].not_in_image && strcmp(path, folder_aliases[i].path) == 0 &&
		    strcmp(target, folder_aliases[i].target) == 0)
			return true;
	return strings_contain(&upper->left_out, path) || strcmp(path, AUTHORITY_LINK) == 0 ||
	       strcmp(reached, AUTHORITY_LINK) == 0;
}

bool upper_leads_to_left_out(const struct upper *upper, const char *path)
{
	for (size_t i = 0; i < upper->left_out.count; i++)
		if (path_within(upper->left_out.items[i], path))
			return true;
	return false;
}

int upper_hides(int parent, const char *name, const struct stat *status)
{
	char mark[2] = "";

	if (!S_ISDIR(status->st_mode))
		return S_ISCHR(status->st_mode) && status->st_rdev == 0;

	auto_fd int folder = openat(parent, name, OPEN_UNTRUSTED | O_DIRECTORY);
	ssize_t length =
		folder < 0 ? -1 : fgetxattr(folder, "user.overlay.opaque", mark, sizeof(mark));
	if (length < 0)
		return errno == ENODATA || errno == ERANGE ? 0 : -1;
	return length == 1 && *mark == 'y';
}

int upper_strip_authority(const struct upper *upper, int file, const struct stat *status,
			  struct buffer *rest)
{
	auto_buffer struct buffer whole = { 0 };
	struct span authority = upper->authority;

	if (authority.length == 0 || status->st_size < (off_t)authority.length ||
	    status->st_size > BUNDLE_BYTES_MAX)
		return 0;
	if (fd_read_all(file, BUNDLE_BYTES_MAX, &whole) < 0)
		return -1;

	struct span text = buffer_span(&whole);
	size_t at = span_find(text, authority);
	if (at == text.length)
		return 0;
	for (; text.length > 0; at = span_find(text, authority)) {
		buffer_add_span(rest, span_first(text, at));
		text = span_after(text, at + authority.length);
		text = span_after(text, span_starts(text, "\n"));
	}
	return 1;
}
