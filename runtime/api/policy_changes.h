/*
 * Changing a sandbox's policy, and the revisions that this leaves. A change is stored and put in
 * force whole, or not at all.
 */
#pragma once

#include "policy/openshell/update.h"
#include "runtime/api/session.h"

struct policy_change {
	uint64_t revision;  /* that it made */
	bool needs_restart; /* the sandbox runs, and some of the policy waits for its next start */
};

/*
 * Reads the policy's secrets anew. `label` is what the sandbox's profile is then called. What
 * options such as --memory and --provider had set stays, unless the policy sets that itself or
 * `forgets_options`. It also replaces a policy that is damaged.
 */
int policy_changes_replace(struct session *session, const struct policy *given, const char *label,
			   bool forgets_options, struct policy_change *change, struct error *err);

/* Lays the lines of `more` over the policy. Nothing that is there is looked up again. */
int policy_changes_add(struct session *session, const struct policy *more,
		       struct policy_change *change, struct error *err);

/* See policy/edit.h. */
int policy_changes_allow(struct session *session, const char *target,
			 const struct strings *settings, struct policy_change *change,
			 struct error *err);
int policy_changes_revoke(struct session *session, const char *target, struct policy_change *change,
			  struct error *err);

/* Looks up a name that has just been allowed, and says so if its address would be refused. */
void policy_changes_warn_if_private(struct session *session, const char *target);

/* See policy/openshell/update.h. The second only yields the policy that the first would store. */
int policy_changes_update(struct session *session, const struct update *update,
			  struct policy_change *change, struct error *err);
int policy_changes_preview(struct session *session, const struct update *update,
			   struct policy **ret_policy, struct error *err);

struct policy_revision {
	uint64_t revision;
	const char *time, *change;
};

LIST_TYPE(policy_revisions, struct policy_revision);

/* The revisions that are kept, the newest first. */
int policy_changes_list(struct session *session, struct policy_revisions *revisions,
			struct arena *arena, struct error *err);
int policy_changes_read(struct session *session, uint64_t revision, struct policy **ret_policy,
			struct error *err);
