#include "runtime/lib/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "runtime/lib/base/memory.h"

static void append(struct error *err, const char *text)
{
	size_t used = strlen(err->text);

	snprintf(err->text + used, sizeof(err->text) - used, "%s", text);
}

/* The format is the first part of one that the compiler has checked. */
static size_t measure(const char *format, va_list arguments)
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	return (size_t)vsnprintf(NULL, 0, format, arguments);
#pragma GCC diagnostic pop
}

static enum error_kind kind_of(int code)
{
	static const struct {
		enum error_kind kind;
		int codes[12];
	} rows[] = {
		{ ERR_NOT_FOUND, { ENOENT, ESRCH } },
		{ ERR_EXISTS, { EEXIST, ENOTEMPTY, EADDRINUSE } },
		{ ERR_DENIED, { EACCES, EPERM, EROFS } },
		{ ERR_INVALID, { EINVAL, ENOTDIR, EISDIR, ELOOP, ENAMETOOLONG } },
		{ ERR_LIMIT,
		  { EMFILE, ENFILE, ETOOMANYREFS, ENOMEM, EAGAIN, ENOSPC, EDQUOT, EFBIG, E2BIG } },
		{ ERR_UNAVAILABLE, { EPIPE, ECONNRESET, ECONNREFUSED, ETIMEDOUT, EBUSY, ENOSYS } },
	};

	for (size_t i = 0; i < COUNT(rows); i++)
		for (const int *listed = rows[i].codes; *listed; listed++)
			if (*listed == code)
				return rows[i].kind;
	return ERR_INTERNAL;
}

void error_set(struct error *err, int cause, const char *format, ...)
{
	const char *semicolon = strstr(format, "; ");
	char up_to_remedy[sizeof(err->text)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(err->text, sizeof(err->text), format, arguments);
	va_end(arguments);
	err->code = cause > 0 ? cause : 0;
	err->kind = cause > 0 ? kind_of(cause) : cause;
	err->remedy_at = 0;
	if (semicolon) { /* it is looked for in the format, since a value may hold one too */
		snprintf(up_to_remedy, sizeof(up_to_remedy), "%.*s", (int)(semicolon + 2 - format),
			 format);
		va_start(arguments, format);
		err->remedy_at = smaller(measure(up_to_remedy, arguments), strlen(err->text));
		va_end(arguments);
	}
	if (cause > 0) {
		append(err, ": ");
		append(err, strerror(cause));
	}
	if (cause == EMFILE || cause == ETOOMANYREFS)
		append(err, " (raise 'ulimit -n')");
	if (cause == ENFILE)
		append(err, " (raise the sysctl fs.file-max)");
}

void error_advise(struct error *err, const char *format, ...)
{
	char advice[sizeof(err->text)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(advice, sizeof(advice), format, arguments);
	va_end(arguments);
	if (err->remedy_at == 0)
		err->remedy_at = smaller(strlen(err->text) + 2, sizeof(err->text) - 1);
	append(err, "; ");
	append(err, advice);
}

const char *error_take_remedy(struct error *err)
{
	size_t at = err->remedy_at;

	err->remedy_at = 0;
	if (at < strlen("; "))
		return "";
	err->text[at - strlen("; ")] = '\0';
	return err->text + at;
}

void error_place(struct error *err, const char *format, ...)
{
	struct error inner = *err;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(err->text, sizeof(err->text), format, arguments);
	va_end(arguments);
	append(err, ": ");
	if (inner.remedy_at)
		err->remedy_at =
			smaller(strlen(err->text) + inner.remedy_at, sizeof(err->text) - 1);
	append(err, inner.text);
}
