/*
 * The sandbox's /etc: who and where it is, written afresh, and those settings of the host's that
 * installed programs need and that never hold a credential.
 */
#pragma once

#include "runtime/lib/isolate/mount_plan.h"

/*
 * Debian's launcher reads this. Chromium's own sandbox needs namespaces, so it cannot start in
 * ours. The rest stops errands that no policy of Chromium's does; it refuses to dial port 1.
 */
#define CHROMIUM_FLAGS_FILE "etc/chromium.d/cordon"
#define CHROMIUM_FLAGS_TEXT                                                                   \
	"CHROMIUM_FLAGS=\"$CHROMIUM_FLAGS --no-sandbox --no-first-run "                       \
	"--no-default-browser-check\n"                                                        \
	"--password-store=basic --disable-background-networking --disable-component-update\n" \
	"--component-updater=url-source=http://127.0.0.1:1 --gaia-url=http://127.0.0.1:1\n"   \
	"--gcm-checkin-url=http://127.0.0.1:1\"\n"

/* The current folder is the new root. */
int etc_build(const char *hostname, const char *identity, bool has_e2b_user,
	      struct mount_plan *mounts, struct error *err);

/* Adds the paths in the host's /etc that etc_build shows, if they exist. */
int etc_list_shown(struct strings *paths, struct error *err);

/* Only the files that name the sandbox and its resolver. Returns -1 and leaves errno. */
int etc_write_network(const char *hostname);

/*
 * Shows the host's absolute `path`, if there is one, at the same place beneath the current
 * folder. A link into /usr is made again as a link. Returns 1 if it made a mount, else 0, or -1 and
 * leaves errno. The mount is planned with `attributes`, which the caller has yet to set.
 */
int etc_mirror(const char *path, uint64_t attributes, struct mount_plan *mounts);

/* The real path of what etc_mirror would mount at `path`, or NULL if it would mount nothing. */
char *etc_mirror_source(const char *path);

/* Links the places where the programs of `system`, a root folder, look for roots into `stores`. */
int etc_link_trust(int system, const char *stores);

/* Adds the absolute paths that etc_write_network and etc_link_trust may make. */
void etc_list_own(struct strings *paths);

/* What is shown of the host's /var: the list of packages, and what is made from their files. */
static const char *const shown_of_var[] = { "/var/lib/dpkg",  "/var/cache/fontconfig",
					    "/var/lib/texmf", "/var/lib/aspell",
					    "/var/lib/ghc",   "/var/lib/gems" };
