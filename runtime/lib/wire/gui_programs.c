#include "runtime/lib/wire/gui_programs.h"

#include <errno.h>

#include "runtime/lib/base/text.h"

int needs_explain(const char *program, struct error *err)
{
	auto_free char *package = xstrdup(program);

	text_lower(package); /* as it happens, for each of them */
	error_set(err, 0, "'%s' is not on the PATH; install the Debian package '%s'", program,
		  package);
	err->code = ENOENT;
	return -1;
}
