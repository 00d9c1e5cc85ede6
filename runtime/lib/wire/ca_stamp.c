#include "runtime/lib/wire/ca_stamp.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/layout.h"

enum { STAMP_BYTES_MAX = 1024 };

static void describe_files(struct buffer *out, int folder, const char *host_bundle)
{
	const char *const files[] = { host_bundle,          "key.pem",
				      "public/" TRUST_CA,   "public/" TRUST_BUNDLE,
				      "public/" TRUST_JAVA, "public/" TRUST_CHROMIUM };

	for (size_t i = 0; i < COUNT(files); i++) {
		struct stat status;

		if (fstatat(folder, files[i], &status, 0) == 0 && S_ISREG(status.st_mode))
			buffer_printf(out, "\n%lld %lld.%09ld", (long long)status.st_size,
				      (long long)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
	}
}

/* It is not synced: one that is torn or lost only has cordon-trust run again. */
int stamp_write(int folder, const char *host_bundle, time_t valid_from, time_t valid_until)
{
	auto_buffer struct buffer stamp = { 0 };

	buffer_printf(&stamp, "%lld %lld", (long long)valid_from, (long long)valid_until);
	describe_files(&stamp, folder, host_bundle);
	unlinkat(folder, "stamp", 0);
	return file_create(folder, "stamp", 0600, buffer_span(&stamp));
}

bool stamp_is_current(int folder, const char *host_bundle)
{
	auto_buffer struct buffer stamp = { 0 }, files = { 0 };
	char *rest;

	if (file_read(folder, "stamp", STAMP_BYTES_MAX, &stamp) < 0)
		return false;

	long long valid_from = strtoll(buffer_text(&stamp), &rest, 10);
	long long valid_until = strtoll(rest, &rest, 10);
	time_t now = time(NULL);
	describe_files(&files, folder, host_bundle);
	return valid_from <= now && now < valid_until && strcmp(rest, buffer_text(&files)) == 0;
}
