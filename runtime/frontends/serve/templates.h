/* What the operator offers. It is fixed at the start, and a request can only take away from it. */
#pragma once

#include "policy/load.h"
#include "runtime/api/session.h"

struct template
{
	const char *name;
	const char *image; /* its ID, or NULL */
	struct policy *policy;
};

struct templates {
	LIST(struct template) list;
	const char *memory; /* for one that has no limit of its own */
	struct arena arena;
};

/* `image` may be NULL. One that is named as an earlier policy takes that in place of `choice`. */
int templates_add(struct templates *templates, struct session *session, struct policy_choice choice,
		  const char *image, struct error *err);

/* Fails if one lets its sandboxes connect to that port of this machine. */
int templates_check_reach(const struct templates *templates, struct address address, uint16_t port,
			  struct error *err);

/* NULL, with an error that lists them, if there is no such one. */
const struct template *templates_find(const struct templates *templates, const char *name,
				      struct error *err);

/* Its policy, less what `network` takes away: {"allowOut", "denyOut", "allow_internet_access"}. */
int template_narrow(const struct template *template, const json_t *network,
		    struct policy **ret_policy, struct error *err);
