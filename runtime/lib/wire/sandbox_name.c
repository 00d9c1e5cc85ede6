#include "runtime/lib/wire/sandbox_name.h"

#include <string.h>

#include "runtime/lib/base/text.h"

bool sandbox_name_is_valid(const char *name)
{
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-");

	return name[0] >= 'a' && name[length] == '\0' && length <= SANDBOX_NAME_MAX;
}

int sandbox_check_name(const char *name, struct error *err)
{
	if (sandbox_name_is_valid(name))
		return 0;
	return fail(err, ERR_INVALID,
		    "'%s' is not a sandbox name; use a lower-case letter and then up to 62 "
		    "of a-z, 0-9, '_' and '-'",
		    name);
}
