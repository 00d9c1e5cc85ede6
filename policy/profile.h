/* Policies with names: the user's own, and behind them the ones that are built in. */
#pragma once

#include "runtime/lib/base/buffer.h"

struct profile {
	char *path; /* NULL if it is built in */
	struct buffer bytes;
};

/* Cordon's folder of settings, or NULL if the user has no home. */
char *profile_settings_folder(void);

void profile_list(struct strings *names);

/* Whether a name that could be a profile's is meant as a file's. */
bool profile_is_file_name(const char *name);

int profile_find(const char *name, bool builtin_only, struct profile *profile, struct error *err);

/* The text of a ready-made rule set, or NULL. */
const char *profile_rule_set(const char *name, struct error *err);

/* Reads a policy file of the user's; "-" is standard input. */
int profile_read(const char *path, struct profile *profile, struct error *err);

/* The comment on its first line. */
char *profile_summary(const struct profile *profile) never_null;

void profile_free(struct profile *profile);
#define auto_profile cleanup_with(profile_free)
