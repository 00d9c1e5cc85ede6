#include "runtime/host/store/ca_stamp.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/layout.h"

enum { STAMP_BYTES_MAX = 1024 };

void stamp_describe_file(struct buffer *out, int at, const char *path)
{
	struct stat status;

	if (fstatat(at, path, &status, 0) == 0 && S_ISREG(status.st_mode))
		buffer_printf(out, "\n%lld %lld.%09ld", (long long)status.st_size,
			      (long long)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

static void describe_files(struct buffer *out, int folder, const char *host_bundle)
{
	const char *const files[] = { host_bundle,          "key.pem",
				      "public/" TRUST_CA,   "public/" TRUST_BUNDLE,
				      "public/" TRUST_JAVA, "public/" TRUST_CHROMIUM };

	for (size_t i = 0; i < COUNT(files); i++)
		stamp_describe_file(out, folder, files[i]);
}

/* It is not synced: one that is torn or lost only has the stores written again. */
int stamp_write(int folder, const char *host_bundle, struct validity period)
{
	auto_buffer struct buffer stamp = { 0 };

	buffer_printf(&stamp, "%lld %lld", (long long)period.from, (long long)period.until);
	describe_files(&stamp, folder, host_bundle);
	unlinkat(folder, "stamp", 0);
	return file_create(folder, "stamp", 0600, buffer_span(&stamp));
}

bool stamp_is_current(int folder, const char *host_bundle, struct validity *ret_period)
{
	auto_buffer struct buffer stamp = { 0 }, files = { 0 };
	char *rest;

	if (file_read(folder, "stamp", STAMP_BYTES_MAX, &stamp) < 0)
		return false;

	ret_period->from = strtoll(buffer_text(&stamp), &rest, 10);
	ret_period->until = strtoll(rest, &rest, 10);
	describe_files(&files, folder, host_bundle);
	return validity_holds_now(*ret_period) && strcmp(rest, buffer_text(&files)) == 0;
}
