#include "runtime/lib/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct error *err, const char *text)
{
	size_t used = strlen(err->text);

	snprintf(err->text + used, sizeof(err->text) - used, "%s", text);
}

void error_set(struct error *err, int code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(err->text, sizeof(err->text), format, arguments);
	va_end(arguments);
	err->code = code;
	if (code != 0) {
		append(err, ": ");
		append(err, strerror(code));
	}
	if (code == EMFILE || code == ETOOMANYREFS)
		append(err, " (raise 'ulimit -n')");
	if (code == ENFILE)
		append(err, " (raise the sysctl fs.file-max)");
}

void error_advise(struct error *err, const char *format, ...)
{
	char advice[sizeof(err->text)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(advice, sizeof(advice), format, arguments);
	va_end(arguments);
	append(err, "; ");
	append(err, advice);
}

void error_place(struct error *err, const char *format, ...)
{
	struct error inner = *err;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(err->text, sizeof(err->text), format, arguments);
	va_end(arguments);
	append(err, ": ");
	append(err, inner.text);
}
