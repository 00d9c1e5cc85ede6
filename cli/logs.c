#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/output.h"
#include "runtime/base/clock.h"
#include "runtime/store/journal.h"

enum { FOLLOW_INTERVAL_MS = 100 };

struct selection {
	struct short_text since;
	bool denied_only;
	uint64_t last; /* how many of the records so far */
};

static bool is_selected(const struct selection *selection, const json_t *record)
{
	bool denied = strcmp(json_text(record, "decision"), "deny") == 0 ||
		      json_object_get(record, "audit");

	return strcmp(json_text(record, "time"), selection->since.text) >= 0 &&
	       (denied || !selection->denied_only);
}

static void add_word(struct buffer *line, const char *before, const char *text, const char *after)
{
	if (*text)
		buffer_printf(line, "%s%s%s", before, text, after);
}

static void print_record(json_t *record, bool json)
{
	auto_buffer struct buffer line = { 0 };
	const char *kind = json_text(record, "kind"), *host = json_text(record, "host");
	const json_t *argv = json_object_get(record, "argv");

	if (json) {
		output_json(json_incref(record));
		return;
	}

	auto_free char *words = output_command_line(argv);
	add_word(&line, " ",
		 json_object_get(record, "audit") ? "audit" : json_text(record, "decision"), "");
	if (json_object_get(record, "exit_code"))
		buffer_printf(&line, " exit %u", (unsigned)json_number(record, "exit_code"));
	else
		add_word(&line, " ", json_text(record, "event"), "");
	add_word(&line, " ", json_text(record, "method"), "");
	add_word(&line, " ", json_text(record, "protocol"), "");
	add_word(&line, strchr(host, ':') ? " [" : " ", host, strchr(host, ':') ? "]" : "");
	if (json_object_get(record, "port"))
		buffer_printf(&line, ":%u", (unsigned)json_number(record, "port"));
	add_word(&line, "", json_text(record, "path"), "");
	add_word(&line, ": ",
		 strcmp(kind, "copy") == 0 && *words ? json_string_value(json_array_get(argv, 0)) :
						       words,
		 "");
	add_word(&line, " by ", json_text(record, "binary"), "");
	add_word(&line, ": ", json_text(record, "detail"), "");
	add_word(&line, " (", json_text(record, "rule"), ")");
	output_line("%.23sZ %-9s%s", json_text(record, "time"), kind, buffer_text(&line));
}

static void print_available(struct journal_reader *reader, const struct selection *selection,
			    bool json)
{
	bool all = selection->last == UINT64_MAX;
	json_auto_t *kept = must(json_array()); /* a ring of the last so many */
	size_t count = 0;

	for (json_t *next; !ferror(stdout) && (next = journal_next(reader));) {
		json_auto_t *record = next;

		if (!is_selected(selection, record) || selection->last == 0)
			continue;
		if (all)
			print_record(record, json);
		else if (count++ < selection->last)
			json_array_append(kept, record);
		else
			json_array_set(kept, (count - 1) % selection->last, record);
	}
	for (size_t i = 0, size = json_array_size(kept); i < size; i++)
		print_record(json_array_get(kept, (count + i) % size), json);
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
	struct journal_reader reader;

	if (read_selection(arguments, &selection, err) < 0)
		return MISUSED;

	int found = command_find_sandbox(arguments, session, err);
	auto_free char *name = xstrdup(session->sandbox.name);
	while (found == 0 && follows && !session_is_made(session) && pause_a_moment())
		found = session_find(session, name, err);
	if (found < 0 || !session_is_made(session))
		return found;
	journal_reader_open(&reader, session->sandbox.folder);
	do {
		follows = follows && sandbox_exists(&session->store, &session->sandbox);
		print_available(&reader, &selection, arguments->json);
		selection.last = UINT64_MAX;
	} while (follows && pause_a_moment());
	journal_reader_close(&reader);
	return ferror(stdout) ? fail(err, EPIPE, "cannot write to standard output") : 0;
}

const struct command logs_command = {
	.name = "logs",
	.usage = "NAME [OPTIONS]",
	.summary = "Show a sandbox's journal: commands, copies and network decisions",
	.details = "With --json, prints one object a line.",
	.examples = "cordon logs api\ncordon logs api --denied --since 10m\ncordon logs api -n 20 "
		    "--tail",
	.options = TAKES(NAME) | TAKES(LINES) | TAKES(TAIL) | TAKES(SINCE) | TAKES(DENIED),
	.run = run,
};
