#include "runtime/lib/wire/gui_programs.h"

#include <errno.h>

#include "runtime/lib/base/text.h"

int gui_program_missing(const char *program, struct error *err)
{
	auto_free char *package = xstrdup(program);

	text_lower(package); /* each one's package happens to have its name */
	error_set(err, ERR_UNAVAILABLE, "'%s' is not on the PATH; install the Debian package '%s'",
		  program, package);
	err->code = ENOENT;
	return -1;
}
