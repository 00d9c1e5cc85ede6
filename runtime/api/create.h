/* Making a sandbox: the one operation behind `create`, `run` and MCP's sandbox_create. */
#pragma once

#include "runtime/api/copy.h"

enum lifespan {
	LIFESPAN_LASTING,   /* until it is deleted */
	LIFESPAN_OWNED,     /* until its session ends, unless it is kept; see ownership.h */
	LIFESPAN_THROWAWAY, /* the same, but it cannot be kept or restarted, and is faster to make
			     */
};

/* All but `policy` and `copying.progress` may be left zero. Everything is borrowed. */
struct create_request {
	const char *name; /* NULL to have one picked */
	const struct policy *policy;
	const char *profile, *agent;      /* what to list it under */
	struct strings variables, labels; /* NAME=VALUE */
	enum lifespan lifespan;
	struct span terms; /* see ownership.h */

	const char *image;   /* anything that images.h can obtain */
	const char *project; /* a host folder, to copy in as its workspace */
	bool leaves_out_git; /* the project comes without its repository */
	bool discards;       /* no work on the project is ever to be saved */

	struct strings upload_sources, upload_destinations; /* in pairs */
	struct copy_options copying;                        /* for all three of those */
	struct strings forwards; /* ports, as `forward start` takes them */
};

/* Optional. Lets a keeper load while the caller reads the policy, which saves time. */
int create_prepare(struct session *session, struct error *err);

/* Makes the sandbox, starts it and fills it. A failure or a kill leaves nothing behind. */
int create_sandbox(struct session *session, const struct create_request *request,
		   struct error *err);
