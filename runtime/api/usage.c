#include "runtime/api/usage.h"

#include <string.h>

#include "runtime/api/describe.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/sandboxes.h"
#include "runtime/host/store/usage.h"
#include "runtime/lib/base/fd.h"

/* Asking the keeper makes it bring the meter up to date. */
static json_t *live_row(struct session *session, const char *name)
{
	json_auto_t *description = NULL, *state = NULL;
	struct error trouble = { 0 }; /* it was deleted meanwhile, or has an older keeper */

	if (session_find(session, name, &trouble) == 0 && session_is_made(session) &&
	    describe_sandbox(session, &description, &trouble) == 0)
		describe_state(session, &state, NULL, &trouble);
	end_if_starved(trouble.code);
	if (!description)
		return NULL;

	json_t *row = usage_row(&session->sandbox, description);
	json_object_set(row, "status", json_object_get(description, "status"));
	return row;
}

static void put(json_t *rows, const struct ledger_query *query, json_t *row)
{
	auto_free char *key = xformat("%s %s %s", json_text(row, "name"), json_text(row, "created"),
				      json_text(row, "agent"));

	if (row && (!query->name || strcmp(json_text(row, "name"), query->name) == 0) &&
	    (!query->agent || strcmp(json_text(row, "agent"), query->agent) == 0))
		json_object_set(rows, key, row);
}

/* The throwaways that Cordon named are of interest only together. */
static json_t *arrange(json_t *rows, const struct ledger_query *query)
{
	json_auto_t *totals = must(json_object());
	json_t *arranged = must(json_array()), *row;
	const char *key;

	json_object_foreach(rows, key, row) {
		bool is_nameless = json_is_true(json_object_get(row, "throwaway")) &&
				   json_object_get(row, "deleted") &&
				   span_starts(span_of(json_text(row, "name")), "run-");

		if (query->by_agent || (is_nameless && !query->name))
			usage_add_up(totals, json_text(row, "agent"),
				     query->by_agent ? NULL : "(throwaways)", row);
		else
			json_array_append(arranged, row);
	}
	json_object_foreach(totals, key, row) {
		json_put_text(row, "status", query->by_agent ? NULL : "deleted");
		json_array_append(arranged, row);
	}
	return arranged;
}

int ledger_read(struct session *session, const struct ledger_query *query, json_t **ret_rows,
		struct error *err)
{
	auto_strings struct strings names = { 0 };
	json_auto_t *rows = must(json_object());
	json_t *row;
	size_t index;

	if (session_list(session, &names, err) < 0)
		return -1;

	json_auto_t *kept = usage_kept(&session->store);
	json_array_foreach(kept, index, row) {
		json_put_text(row, "status", "deleted");
		put(rows, query, row);
	}
	for (size_t i = 0; i < names.count; i++) {
		json_auto_t *live = query->name && strcmp(query->name, names.items[i]) != 0 ?
					    NULL :
					    live_row(session, names.items[i]);

		put(rows, query, live);
	}
	if (query->name && json_object_size(rows) == 0 &&
	    session_find(session, query->name, err) < 0)
		return -1;
	*ret_rows = arrange(rows, query);
	return 0;
}
