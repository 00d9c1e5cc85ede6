#include "runtime/lib/wire/trust_paths.h"

#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/memory.h"

char *trust_host_bundle(void)
{
	for (size_t i = 0; i < COUNT(trust_paths); i++) {
		auto_free char *path = xformat("/%s", trust_paths[i].path);

		if (strcmp(trust_paths[i].file, TRUST_BUNDLE) == 0 && access(path, F_OK) == 0)
			return take_pointer(&path);
	}
	return NULL;
}
