#include <errno.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/logs_html.h"
#include "cli/output.h"
#include "runtime/api/logs.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/files/export.h"

static int write_page(const char *path, const struct session *session, struct log_filter filter,
		      struct error *err)
{
	auto_journal_records struct journal_records records = { 0 };
	auto_journal_record struct journal_record record = { 0 };
	auto_log_reader struct log_reader *reader = NULL;
	auto_export struct export_file file = EXPORT_NONE;
	int got;

	if (export_open(&file, path, err) < 0)
		return fail_within(err, "--html");
	if (logs_open(session, filter, &reader, err) < 0)
		return FAILED;
	while ((got = logs_next(reader, &record, err)) > 0)
		journal_records_add(&records, journal_record_from(record.object), SIZE_MAX);
	if (got < 0)
		return FAILED;

	int copy = dup(file.atomic.fd);
	if (copy < 0)
		return fail(err, errno, "--html: cannot write '%s'", path);

	FILE *page = must(fdopen(copy, "w"));
	logs_html_print(page, session_name(session), &records,
			filter.denied_only || filter.without_traffic || filter.without_actions ||
				*filter.since.text || filter.last != UINT64_MAX);

	bool lost = ferror(page);
	return fclose(page) != 0 || lost ? fail(err, errno, "--html: cannot write '%s'", path) :
					   export_publish(&file, err);
}

static int print_available(struct log_reader *reader, bool json, bool follows, struct error *err)
{
	auto_journal_record struct journal_record record = { 0 };
	int got = 0;

	while (!ferror(stdout) && (got = logs_next(reader, &record, err)) > 0) {
		auto_free char *words = json ? NULL : journal_record_words(&record);

		if (json)
			output_json(json_incref(record.object));
		else
			output_line("%.23sZ %-9s %s", record.time, record.kind, words);
	}
	return ferror(stdout) || (follows && fflush(stdout) != 0) ?
		       fail(err, EPIPE, "cannot write to standard output") :
		       got;
}

static int read_sources(const struct strings *sources, struct log_filter *filter, struct error *err)
{
	filter->without_traffic = filter->without_actions = sources->count > 0;
	for (size_t i = 0; i < sources->count; i++) {
		struct span source = span_of(sources->items[i]);

		if (!span_is(source, "sandbox") && !span_is(source, "gateway") &&
		    !span_is(source, "all"))
			return fail(err, ERR_INVALID,
				    "--source '%s' is not a source; use sandbox, gateway or all",
				    source.data);
		filter->without_traffic &= span_is(source, "gateway");
		filter->without_actions &= span_is(source, "sandbox");
	}
	return 0;
}

static int read_filter(const struct arguments *arguments, struct log_filter *filter,
		       struct error *err)
{
	const char *since = option_value(arguments, OPTION_SINCE);
	const char *lines = option_value(arguments, OPTION_LINES);
	uint64_t age;

	filter->denied_only = option_value(arguments, OPTION_DENIED);
	if (lines && !span_to_number(span_of(lines), UINT32_MAX, &filter->last))
		return fail(err, ERR_INVALID, "'%s' is not a count of lines; write it like -n 50",
			    lines);
	if (since && duration_parse(since, &age, err) < 0)
		return fail_within(err, "--since");
	if (since)
		filter->since = clock_stamp(age);
	return read_sources(&arguments->values[OPTION_SOURCE], filter, err);
}

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	struct log_filter filter = LOG_EVERYTHING;
	bool follows = option_value(arguments, OPTION_TAIL);
	const char *page = option_value(arguments, OPTION_HTML);
	auto_log_reader struct log_reader *reader = NULL;

	if (read_filter(arguments, &filter, err) < 0)
		return MISUSED;
	if (page && (follows || arguments->json))
		return misuse(err, "--html writes one page of what has happened; leave out %s",
			      follows ? "--tail" : "--json");

	int result = command_find_sandbox(arguments, session, err);
	if (result < 0)
		return result;
	if (page)
		return write_page(page, session, filter, err);
	if (logs_open(session, filter, &reader, err) < 0)
		return FAILED;
	do
		result = print_available(reader, arguments->json, follows, err);
	while (result == 0 && follows &&
	       (result = logs_wait(session, reader, STDOUT_FILENO, err)) > 0);
	return result;
}

const struct subcommand logs_command = {
	.name = "logs",
	.usage = "[NAME] [OPTIONS]",
	.summary = "Show a sandbox's journal: commands, copies and network decisions",
	.details = "With --json, prints one object a line. With --html, writes a timeline.",
	.examples = "cordon logs api\ncordon logs api --denied --since 10m\ncordon logs api -n 20 "
		    "--tail\ncordon logs api --html api.html",
	.options = TAKES(NAME) | TAKES(LINES) | TAKES(TAIL) | TAKES(SINCE) | TAKES(DENIED) |
		   TAKES(HTML) | TAKES(SOURCE),
	.run = run,
};
