/* Links that every sandbox has, at the places where scripts for other tools keep their files. */
#pragma once

#include "runtime/lib/wire/layout.h"

static const struct {
	const char *path, *target;
} folder_aliases[] = {
	{ "/home/user", SANDBOX_HOME },    /* Novita's */
	{ "/sandbox", SANDBOX_WORKSPACE }, /* OpenShell's */
};
