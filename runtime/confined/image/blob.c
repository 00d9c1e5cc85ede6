#include "runtime/confined/image/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/text.h"

/* 'docker save' stores a layer that occurs twice as a link. */
int blob_open(int layout, struct blob blob, int *ret_fd, struct error *err)
{
	auto_fd int fd = file_open_resolving(layout, blob.path, O_RDONLY | O_NONBLOCK | O_NOCTTY,
					     RESOLVE_IN_ROOT);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return fail(err, errno, "cannot open it");
	if (!S_ISREG(status.st_mode))
		return fail(err, ERR_INVALID, "it is not a file");
	*ret_fd = take_fd(&fd);
	return 0;
}

static int read_document(int layout, struct blob blob, json_t **ret_document,
			 struct digits *ret_sha256, struct error *err)
{
	auto_buffer struct buffer content = { 0 };
	auto_fd int fd = -1;
	json_error_t problem;

	if (blob_open(layout, blob, &fd, err) < 0)
		return -1;
	if (fd_read_all(fd, DOCUMENT_BYTES_MAX, &content) < 0)
		return errno == EFBIG ? fail(err, ERR_LIMIT, "it is larger than %s",
					     size_text(DOCUMENT_BYTES_MAX).text) :
					fail(err, errno, "cannot read it");

	struct span text = buffer_span(&content);
	if (digest_whole(text, blob.digest, NULL, err) < 0 ||
	    digest_whole(text, NULL, ret_sha256, err) < 0)
		return -1;
	*ret_document = json_loadb(text.data, text.length, 0, &problem);
	return *ret_document ? 0 : fail(err, ERR_INVALID, "it is not JSON: %s", problem.text);
}

int blob_read(int layout, struct blob blob, json_t **ret_document, struct digits *ret_sha256,
	      struct error *err)
{
	if (read_document(layout, blob, ret_document, ret_sha256, err) < 0)
		return fail_within(err, "'%.200s'", blob.path);
	return 0;
}
