#include "runtime/api/internal/tools.h"

#include "policy/document.h"
#include "policy/lookup.h"
#include "policy/tool.h"
#include "runtime/lib/base/path.h"

static bool can_write(const struct policy *policy, const char *path)
{
	auto_strings struct strings way = { 0 };
	auto_free char *real = *path == '/' ? path_resolve(path, &way) : NULL;

	strings_add(&way, real ? real : path);
	for (size_t i = 0; i < way.count; i++)
		if (entries_covering(&policy->write, way.items[i]))
			return true;
	return false;
}

/* A sandbox that could change the program could choose what it is granted next. */
static bool is_writable(const struct policy *policy, const json_t *entry)
{
	const json_t *grant;
	size_t index;

	json_array_foreach(json_object_get(entry, "grants"), index, grant)
		if (can_write(policy, json_text(grant, "value")))
			return true;
	return can_write(policy, json_text(entry, "resolved"));
}

int tools_follow(struct session *session, struct policy **policy, struct error *err)
{
	if ((*policy)->tools.count == 0)
		return 0;

	json_auto_t *document = must(json_deep_copy((*policy)->document));
	json_t *entries = section_entries(document_find(document, "filesystem"), "tool"), *entry;
	auto_free char *state = NULL;
	struct error trouble;
	size_t index;

	if (session_state_folder(session, &state, err) < 0)
		return -1;
	json_array_foreach(entries, index, entry) {
		if (tool_is_current(entry) || is_writable(*policy, entry))
			continue;

		json_auto_t *found = must(json_deep_copy(entry));
		if (lookup_resolve_tool(found, state, &trouble) < 0) {
			session_notify(session, "'%s' starts without a tool: %s",
				       session_name(session), trouble.text);
			json_object_del(found, "grants");
		}
		if (!is_writable(*policy, found))
			json_array_set(entries, index, found);
	}
	if (json_equal(document, (*policy)->document))
		return 0;
	policy_free(policy);
	if (policy_from_stored(document, policy, err) < 0)
		return -1;
	return sandbox_write_policy(&session->sandbox, document, "a tool has moved", err);
}
