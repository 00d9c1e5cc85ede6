#include <errno.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/logs_html.h"
#include "cli/logs_ocsf.h"
#include "cli/output.h"
#include "runtime/api/logs.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/files/export.h"

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_OCSF, FORMATS };

/* With --file, a mistyped name would otherwise read as a clean record. */
static int check_named(const struct log_reader *reader, const char *file, const char *sandbox,
		       struct error *err)
{
	if (sandbox && !logs_have_named(reader, sandbox))
		return fail(err, ERR_INVALID,
			    "'%s' has no record of '%s'; leave out the name to see whose it has",
			    file, sandbox);
	return 0;
}

static int write_page(const char *path, const char *subject, struct log_reader *reader,
		      struct log_filter filter, struct error *err)
{
	auto_logs_html struct logs_html timeline = { 0 };
	auto_journal_record struct journal_record record = { 0 };
	auto_export struct export_file file = EXPORT_NONE;
	int got;

	if (export_open(&file, path, err) < 0)
		return fail_within(err, "--html");
	while ((got = logs_next(reader, &record, err)) > 0)
		logs_html_add(&timeline, &record);
	if (got < 0 || check_named(reader, subject, filter.sandbox, err) < 0)
		return FAILED;

	int copy = dup(file.atomic.fd);
	if (copy < 0)
		return fail(err, errno, "--html: cannot write '%s'", path);

	FILE *page = must(fdopen(copy, "w"));
	logs_html_print(&timeline, page, subject,
			filter.denied_only || filter.without_traffic || filter.without_actions ||
				*filter.since.text || filter.last != UINT64_MAX);

	bool lost = ferror(page);
	return fclose(page) != 0 || lost ? fail(err, errno, "--html: cannot write '%s'", path) :
					   export_publish(&file, err);
}

static int print_available(struct log_reader *reader, enum format format, bool names_sandbox,
			   bool follows, struct error *err)
{
	auto_journal_record struct journal_record record = { 0 };
	int got = 0;

	while (!ferror(stdout) && (got = logs_next(reader, &record, err)) > 0) {
		auto_free char *words = format ? NULL : journal_record_words(&record);

		if (format != FORMAT_TEXT)
			output_json(format == FORMAT_OCSF ? ocsf_event(&record) :
							    json_incref(record.object));
		else if (names_sandbox)
			output_line("%.23sZ %s %-9s %s", record.time, record.sandbox, record.kind,
				    words);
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

static int read_format(const struct arguments *arguments, enum format *format, struct error *err)
{
	static const char *const names[FORMATS] = { "text", "json", "ocsf" };
	const char *given = option_value(arguments, OPTION_FORMAT);

	*format = arguments->json && !given ? FORMAT_JSON : FORMAT_TEXT;
	while (given && *format < FORMATS && strcmp(names[*format], given) != 0)
		++*format;
	if (*format == FORMATS || (*format == FORMAT_TEXT && arguments->json))
		return fail(err, ERR_INVALID,
			    "--format '%s' cannot be given here; use json, ocsf, or text without "
			    "--json",
			    given);
	return 0;
}

static int open_reader(struct arguments *arguments, struct session *session,
		       struct log_filter *filter, struct log_reader **ret_reader, struct error *err)
{
	const char *file = option_value(arguments, OPTION_AUDIT_FILE);
	bool reads_all = option_value(arguments, OPTION_ALL);

	if (!file && !reads_all) {
		int found = command_find_sandbox(arguments, session, err);

		return found < 0 ? found : logs_open(session, *filter, ret_reader, err);
	}
	if (command_take_optional_name(arguments, &filter->sandbox, err) < 0)
		return MISUSED;
	if (reads_all && filter->sandbox)
		return misuse(err, "give a name or --all, not both");
	return file ? logs_open_file(file, *filter, ret_reader, err) :
		      logs_open_all(session, *filter, ret_reader, err);
}

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	struct log_filter filter = LOG_EVERYTHING;
	bool follows = option_value(arguments, OPTION_TAIL);
	const char *page = option_value(arguments, OPTION_HTML),
		   *file = option_value(arguments, OPTION_AUDIT_FILE);
	const char *several = file                                ? file :
			      option_value(arguments, OPTION_ALL) ? "every sandbox" :
								    NULL;
	auto_log_reader struct log_reader *reader = NULL;
	enum format format;

	if (read_filter(arguments, &filter, err) < 0 || read_format(arguments, &format, err) < 0)
		return MISUSED;
	if (page && (follows || format != FORMAT_TEXT))
		return misuse(err, "--html writes one page of what has happened; leave out %s",
			      follows         ? "--tail" :
			      arguments->json ? "--json" :
						"--format");

	int result = open_reader(arguments, session, &filter, &reader, err);
	if (result < 0)
		return result;
	if (page)
		return write_page(page, several ? several : session_name(session), reader, filter,
				  err);
	do
		result = print_available(reader, format, several, follows, err);
	while (result == 0 && follows &&
	       (result = logs_wait(session, reader, STDOUT_FILENO, err)) > 0);
	return result < 0 || follows ? result : check_named(reader, file, filter.sandbox, err);
}

const struct subcommand logs_command = {
	.name = "logs",
	.usage = "[NAME | --all] [OPTIONS]",
	.summary = "Show a sandbox's journal: commands, copies and network decisions",
	.details = "With --json, prints one object a line. With --html, writes a timeline.",
	.examples = "cordon logs api\ncordon logs api --denied --since 10m\ncordon logs api -n 20 "
		    "--tail\ncordon logs api --html api.html\ncordon logs --all --format ocsf",
	.options = TAKES(NAME) | TAKES(LINES) | TAKES(TAIL) | TAKES(SINCE) | TAKES(DENIED) |
		   TAKES(HTML) | TAKES(SOURCE) | TAKES(ALL) | TAKES(FORMAT) | TAKES(AUDIT_FILE),
	.run = run,
};
