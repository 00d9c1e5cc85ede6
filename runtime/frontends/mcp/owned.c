#include "runtime/frontends/mcp/owned.h"

#include <string.h>

#include "runtime/api/ownership.h"
#include "runtime/api/sandboxes.h"

void owned_add(struct owned *owned, struct session **session)
{
	if (owned->count < OWNED_MAX)
		owned->sessions[owned->count++] = take_pointer(session);
}

static void forget_deleted(struct owned *owned)
{
	for (size_t i = owned->count; i-- > 0;) {
		if (ownership_stands(owned->sessions[i]))
			continue;
		session_free(&owned->sessions[i]);
		owned->sessions[i] = owned->sessions[--owned->count];
	}
}

/* A kept sandbox is out of reach once the operator has changed what it was made from. */
static bool is_still_offered(const void *config, const char *profile, struct span terms)
{
	auto_buffer struct buffer now = { 0 };
	struct error ignored;
	const struct offered_policy *offered = mcp_config_find_policy(config, profile, &ignored);

	if (offered)
		mcp_config_write_terms(config, offered->policy, &now);
	return offered && span_same(terms, buffer_span(&now));
}

int owned_count(struct owned *owned, const struct mcp_config *config, struct session *session,
		struct error *err)
{
	struct kept_filter filter = { config->agent, is_still_offered, config };
	int kept = ownership_count_kept(session, &filter, err);

	forget_deleted(owned);
	return kept < 0 ? -1 : kept + (int)owned->count;
}

int owned_find(const struct owned *owned, const struct mcp_config *config, struct session *session,
	       const char *name, struct error *err)
{
	struct kept_filter filter = { config->agent, is_still_offered, config };

	for (size_t i = 0; i < owned->count; i++)
		if (strcmp(session_name(owned->sessions[i]), name) == 0 &&
		    ownership_stands(owned->sessions[i]))
			return ownership_borrow(session, owned->sessions[i], err);

	int found = ownership_find_kept(session, name, &filter, err);
	if (found != 0)
		return found < 0 ? -1 : 0;
	return fail(err, ERR_NOT_FOUND,
		    "you have no sandbox '%.80s'; sandbox_list shows yours, and sandbox_create "
		    "makes one",
		    name);
}

void owned_delete_all(struct owned *owned, struct session *session)
{
	struct error ignored; /* its keeper deletes it too */

	forget_deleted(owned);
	while (owned->count > 0) {
		auto_session struct session *owner = owned->sessions[--owned->count];

		if (ownership_borrow(session, owner, &ignored) == 0)
			session_delete(session, &ignored);
	}
}
