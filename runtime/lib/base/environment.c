#include "runtime/lib/base/environment.h"

#include <string.h>

static char *const *handed = (char *[]){ NULL };

void environment_use(char *const *variables)
{
	handed = variables;
}

char *const *environment_all(void)
{
	return handed;
}

const char *environment_get(const char *name)
{
	size_t length = strlen(name);

	for (char *const *variable = handed; *variable; variable++)
		if (strncmp(*variable, name, length) == 0 && (*variable)[length] == '=')
			return *variable + length + 1;
	return NULL;
}
