/* What a policy puts into a new sandbox's home: [file] sections, `git_identity` and `home`. */
#pragma once

#include "runtime/api/copy.h"

/* The sandbox is running. git is asked who the user is in `folder`, which may be NULL. */
int home_furnish(struct session *session, const struct policy *policy, const char *folder,
		 const struct copy_options *options, struct error *err);

/* Writes only the [file] sections that waited for a secret which the sandbox has by now. */
int home_catch_up(struct session *session, const struct policy *policy, struct error *err);

/* Adds the start of a file in the home, given as ~/PATH. False if there is no such file. */
bool home_read(const struct session *session, const char *path, struct buffer *start);
