/* Changing a sandbox's policy. A change is stored and put in force whole, or not at all. */
#pragma once

#include "policy/openshell/update.h"
#include "runtime/api/session.h"

/* Whether the two differ in what is fixed when a sandbox starts. */
bool amend_needs_restart(const struct policy *running, const struct policy *stored);

/*
 * Reads the policy's secrets anew. `label` is what the sandbox's profile is then called. What
 * options such as --memory and --provider had set stays, unless the policy sets that itself or
 * `forgets_options`. It also replaces a policy that is damaged.
 */
int amend_replace(struct session *session, const struct policy *given, const char *label,
		  bool forgets_options, struct error *err);

/* Lays the lines of `more` over the policy. Nothing that is there is looked up again. */
int amend_add(struct session *session, const struct policy *more, struct error *err);

/* See policy/edit.h. */
int amend_allow(struct session *session, const char *target, const struct strings *settings,
		struct error *err);
int amend_revoke(struct session *session, const char *target, struct error *err);

/* See policy/openshell/update.h. With `ret_preview`, that gets the result and nothing is changed.
 */
int amend_update(struct session *session, const struct update *update, struct policy **ret_preview,
		 struct error *err);
