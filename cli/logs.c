#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/output.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/timeline.h"
#include "runtime/host/store/journal.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/files/export.h"

enum { FOLLOW_INTERVAL_MS = 100 };

struct selection {
	struct short_text since;
	bool denied_only;
	uint64_t last; /* how many of the records so far */
};

static bool is_selected(const struct selection *selection, const json_t *record)
{
	return strcmp(json_text(record, "time"), selection->since.text) >= 0 &&
	       (timeline_is_denial(record) || !selection->denied_only);
}

static void print_line(json_t *record, void *unused)
{
	auto_free char *words = timeline_words(record);

	output_line("%.23sZ %-9s %s", json_text(record, "time"), json_text(record, "kind"), words);
}

static void print_json(json_t *record, void *unused)
{
	output_json(json_incref(record));
}

static void collect(json_t *record, void *records)
{
	json_array_append(records, record);
}

static void read_available(struct journal_reader *reader, const struct selection *selection,
			   void (*take)(json_t *record, void *context), void *context)
{
	bool all = selection->last == UINT64_MAX;
	json_auto_t *kept = must(json_array()); /* a ring of the last so many */
	size_t count = 0;

	for (json_t *next; !ferror(stdout) && (next = journal_next(reader));) {
		json_auto_t *record = next;

		if (!is_selected(selection, record) || selection->last == 0)
			continue;
		if (all)
			take(record, context);
		else if (count++ < selection->last)
			json_array_append(kept, record);
		else
			json_array_set(kept, (count - 1) % selection->last, record);
	}
	for (size_t i = 0, size = json_array_size(kept); i < size; i++)
		take(json_array_get(kept, (count + i) % size), context);
}

static int write_page(const char *path, const struct session *session,
		      const struct selection *selection, struct error *err)
{
	json_auto_t *records = must(json_array());
	struct journal_reader reader;
	auto_export struct export_file file = EXPORT_NONE;

	if (export_open(&file, path, err) < 0)
		return fail_within(err, "--html");

	FILE *page = must(fdopen(dup(file.draft.fd), "w"));
	journal_reader_open(&reader, session->sandbox.folder);
	read_available(&reader, selection, collect, records);
	journal_reader_close(&reader);
	timeline_page(page, session_name(session), records,
		      selection->denied_only || *selection->since.text ||
			      selection->last != UINT64_MAX);

	bool lost = ferror(page);
	return fclose(page) != 0 || lost ? fail(err, errno, "--html: cannot write '%s'", path) :
					   export_publish(&file, err);
}

static int read_selection(const struct arguments *arguments, struct selection *selection,
			  struct error *err)
{
	const char *since = option_value(arguments, OPTION_SINCE);
	const char *lines = option_value(arguments, OPTION_LINES);
	uint64_t age;

	selection->denied_only = option_value(arguments, OPTION_DENIED);
	if (lines && !span_to_number(span_of(lines), UINT32_MAX, &selection->last))
		return fail(err, 0, "'%s' is not a count of lines; write it like -n 50", lines);
	if (since && duration_parse(since, &age, err) < 0)
		return fail_within(err, "--since");
	if (since)
		selection->since = clock_stamp(age);
	return 0;
}

/* Returns false once nobody is reading. */
static bool pause_a_moment(void)
{
	return fflush(stdout) == 0 &&
	       poll(&(struct pollfd){ .fd = STDOUT_FILENO }, 1, FOLLOW_INTERVAL_MS) <= 0;
}

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	struct selection selection = { .last = UINT64_MAX };
	bool follows = option_value(arguments, OPTION_TAIL);
	const char *page = option_value(arguments, OPTION_HTML);
	struct journal_reader reader;

	if (read_selection(arguments, &selection, err) < 0)
		return MISUSED;
	if (page && (follows || arguments->json))
		return misuse(err, "--html writes one page of what has happened; leave out %s",
			      follows ? "--tail" : "--json");

	int found = command_find_sandbox(arguments, session, err);
	if (found == 0 && page)
		return write_page(page, session, &selection, err);

	auto_free char *name = xstrdup(session_name(session));
	while (found == 0 && follows && !session_is_made(session) && pause_a_moment())
		found = session_find(session, name, err);
	if (found < 0 || !session_is_made(session))
		return found;
	journal_reader_open(&reader, session->sandbox.folder);
	do {
		follows = follows && sandbox_exists(&session->store, &session->sandbox);
		read_available(&reader, &selection, arguments->json ? print_json : print_line,
			       NULL);
		selection.last = UINT64_MAX;
	} while (follows && pause_a_moment());
	journal_reader_close(&reader);
	return ferror(stdout) ? fail(err, EPIPE, "cannot write to standard output") : 0;
}

const struct subcommand logs_command = {
	.name = "logs",
	.usage = "[NAME] [OPTIONS]",
	.summary = "Show a sandbox's journal: commands, copies and network decisions",
	.details = "With --json, prints one object a line. With --html, writes a timeline.",
	.examples = "cordon logs api\ncordon logs api --denied --since 10m\ncordon logs api -n 20 "
		    "--tail\ncordon logs api --html api.html",
	.options = TAKES(NAME) | TAKES(LINES) | TAKES(TAIL) | TAKES(SINCE) | TAKES(DENIED) |
		   TAKES(HTML),
	.run = run,
};
