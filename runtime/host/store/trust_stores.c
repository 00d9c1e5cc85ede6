#include "runtime/host/store/trust_stores.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/host/store/chromium_policy.h"
#include "runtime/host/store/keystore.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/spare_keys.h"
#include "runtime/lib/wire/trust_paths.h"

/* The modes are set even on folders that exist, because root's sandboxes run as another user. */
static int lay_out(int folder)
{
	static const char *const folders[] = { "public", "public/java",
					       "public/" TRUST_CHROMIUM_FOLDER,
					       "public/" TRUST_CHROMIUM_FOLDER "/managed" };
	static const char *const links[][2] = { { TRUST_CA, "public/" AUTHORITY_HASHED_NAME },
						{ TRUST_BUNDLE, "public/ca-bundle.crt" } };

	for (size_t i = 0; i < COUNT(folders); i++)
		if ((mkdirat(folder, folders[i], 0755) < 0 && errno != EEXIST) ||
		    fchmodat(folder, folders[i], 0755, 0) < 0)
			return -1;
	for (size_t i = 0; i < COUNT(links); i++)
		if (symlinkat(links[i][0], folder, links[i][1]) < 0 && errno != EEXIST)
			return -1;
	return 0;
}

/* Empties `content`, so that the next store can use its memory. */
static int put(int folder, const char *path, struct buffer *content)
{
	int result = file_replace_unsynced(folder, path, 0644, buffer_span(content));

	buffer_truncate(content, 0);
	return result;
}

int trust_stores_write(int folder, int cache, const char *host_bundle, struct span own)
{
	auto_buffer struct buffer content = { 0 };

	buffer_add_span(&content, own);
	if (lay_out(folder) < 0 || put(folder, "public/" TRUST_CA, &content) < 0)
		return -1;
	chromium_policy_write(&content, own);
	if (put(folder, "public/" TRUST_CHROMIUM, &content) < 0)
		return -1;
	buffer_add_span(&content, own);
	if (file_read(AT_FDCWD, host_bundle, TRUST_BUNDLE_MAX, &content) < 0 ||
	    put(folder, "public/" TRUST_BUNDLE, &content) < 0 ||
	    keystore_write(&content, cache, host_bundle, own) < 0)
		return -1;
	return put(folder, "public/" TRUST_JAVA, &content);
}
