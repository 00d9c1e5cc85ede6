/*
 * Preloaded into inspected programs, to tell the tracer of each variable that they ask for. A
 * program can get round it by reading `environ`, or by being static.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/lib/wire/sensitive_paths.h"

/* Node asks for every variable each time that it copies them, so its own hook speaks for it. */
static bool is_node;

__attribute__((constructor)) static void note_program(void) /* before it can rename itself */
{
	is_node = strncmp(program_invocation_short_name, "node", 4) == 0;
}

static void tell(const char *name)
{
	static const char prefix[] = HOOKS_FOLDER "/@getenv/libc/";
	static uint32_t told[512];
	char path[sizeof(prefix) + NAME_MAX];
	uint32_t hash = 2166136261;
	size_t length = strnlen(name, NAME_MAX);
	int saved = errno;

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ (unsigned char)name[i]) * 16777619;
	if (__atomic_exchange_n(&told[hash % 512], hash, __ATOMIC_RELAXED) == hash || is_node)
		return;
	*(char *)mempcpy(mempcpy(path, prefix, sizeof(prefix) - 1), name, length) = '\0';
	syscall(SYS_faccessat, AT_FDCWD, path, F_OK);
	errno = saved;
}

char *getenv(const char *name)
{
	size_t length = strlen(name);

	tell(name);
	for (char **variable = environ; length > 0 && variable && *variable; variable++)
		if (strncmp(*variable, name, length) == 0 && (*variable)[length] == '=')
			return *variable + length + 1;
	return NULL;
}

char *secure_getenv(const char *name)
{
	return getauxval(AT_SECURE) ? NULL : getenv(name);
}
