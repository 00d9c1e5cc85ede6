#include "runtime/api/usage.h"

#include "runtime/api/describe.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/sandboxes.h"
#include "runtime/host/store/usage.h"
#include "runtime/lib/base/fd.h"

static bool is_same(const struct usage_row *a, const struct usage_row *b)
{
	return strcmp(a->name, b->name) == 0 && strcmp(a->created, b->created) == 0 &&
	       strcmp(a->agent, b->agent) == 0;
}

static int add_existing(struct session *session, const char *name, struct arena *arena,
			struct usage_rows *rows, struct error *err)
{
	auto_journal_records struct journal_records waiting = { 0 };
	struct sandbox_summary summary;
	size_t at = 0;

	if (session_find(session, name, err) < 0 ||
	    describe_summary(session, arena, &summary, err) < 0)
		return is_shortage(err->code) ? -1 : 0; /* else it was deleted meanwhile */
	if (!session_is_made(session))
		return 0;

	struct usage_row row = {
		summary.name,     summary.agent, summary.created, "", status_name(summary.status),
		summary.throwaway
	};
	if (describe_activity(session, &row.used, &waiting, err) < 0 ||
	    usage_measure_disk(&session->sandbox, &row.used, err) < 0)
		return -1;
	/* A deletion that was killed may have put it in the history already. */
	while (at < rows->count && !is_same(&rows->items[at], &row))
		at++;
	*(at < rows->count ? &rows->items[at] : list_append(arena, rows)) = row;
	return 0;
}

static bool matches(const char *wanted, const char *text)
{
	return !wanted || strcmp(wanted, text) == 0;
}

int usage_report(struct session *session, const struct usage_query *query, struct arena *arena,
		 struct usage_rows *report, struct error *err)
{
	auto_strings struct strings names = { 0 };
	struct usage_rows rows = { 0 }, totals = { 0 };

	if (session_list(session, &names, err) < 0 ||
	    usage_read_history(&session->store, arena, &rows, err) < 0)
		return -1;
	for (size_t i = 0; i < rows.count; i++)
		rows.items[i].status = "deleted";
	for (size_t i = 0; i < names.count; i++)
		if (matches(query->name, names.items[i]) &&
		    add_existing(session, names.items[i], arena, &rows, err) < 0)
			return -1;
	for (size_t i = 0; i < rows.count; i++) {
		const struct usage_row *row = &rows.items[i];
		/* The throwaways that Cordon named are of interest only together. */
		bool is_nameless =
			row->throwaway && *row->deleted && span_starts(span_of(row->name), "run-");

		if (!matches(query->name, row->name) || !matches(query->agent, row->agent))
			continue;
		if (query->by_agent || (is_nameless && !query->name))
			usage_add_up(&totals, arena, query->by_agent ? "" : "(throwaways)", row);
		else
			*list_append(arena, report) = *row;
	}
	for (size_t i = 0; i < totals.count; i++) {
		totals.items[i].status = query->by_agent ? "" : "deleted";
		*list_append(arena, report) = totals.items[i];
	}
	return query->name && report->count == 0 ? session_find(session, query->name, err) : 0;
}
