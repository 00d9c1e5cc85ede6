/* The host paths that a policy shows to a sandbox, and the folders that are masked within them. */
#pragma once

#include "runtime/lib/isolate/landlock.h"
#include "runtime/lib/isolate/mount_plan.h"
#include "runtime/lib/isolate/namespaces.h"
#include "runtime/lib/wire/message.h"

/* At one path, a later kind is mounted over an earlier one. */
enum grant_kind {
	GRANT_READ,
	GRANT_WRITE,
	GRANT_DEVICE,
	GRANT_PIN,     /* what is there already can no longer be renamed */
	GRANT_PROTECT, /* nor changed */
	GRANT_MASK,    /* nor seen */
};

struct grant {
	enum grant_kind kind;
	const char *source; /* on the host */
	const char *path;   /* inside */
	const char *alias;  /* the path as the policy spells it, if a link made it another */
	const char *origin;
	int tree;
	size_t beneath; /* if protected or masked: the length of its path within the outer grant */
};

struct grants {
	struct grant *items;
	size_t count;
	struct arena arena;
};

/* The host's folders that every sandbox sees, read-only. Ends in NULL. */
extern const char *const system_folders[];

/* In the keeper: sorts them. For root it also opens them: only root can map their owners. */
int grants_settle(struct grants *grants, struct identity identity, struct error *err);

/* From the keeper to init. The message takes the tree. */
void grant_put(struct message *message, struct grant *grant);
int grants_get(struct message *message, struct grants *grants);

/* In init, while it still has the caller's ids. */
int grants_open(struct grants *grants, struct error *err);

/* Mounts them beneath `root`, and adds what Landlock has to allow for them. */
int grants_attach(struct grants *grants, int root, struct places *places, struct mount_plan *mounts,
		  struct error *err);

/* In the new root: mounts again over what the host has replaced. Returns whether there was any. */
bool grants_protect_again(const struct grants *grants);

void grants_free(struct grants *grants);
