/* Links at the places where other tools, and scripts written for them, keep their files. */
#pragma once

#include "runtime/lib/wire/layout.h"

static const struct {
	const char *path, *target;
	bool not_in_image; /* whose packages make their own */
} folder_aliases[] = {
	{ "/home/user", SANDBOX_HOME },    /* Novita's */
	{ "/sandbox", SANDBOX_WORKSPACE }, /* OpenShell's */
	{ "/var/run", "/run", true },
	{ "/var/lock", "/tmp", true },
	{ "/run/lock", "/tmp", true },
	{ "/run/postgresql", "/tmp", true },
	{ "/var/lib/dbus/machine-id", "/etc/machine-id", true },
};
