#include "cli/command.h"
#include "cli/output.h"
#include "runtime/api/describe.h"
#include "runtime/lib/base/clock.h"

static int read_count(const struct arguments *arguments, enum option option, uint64_t *count,
		      struct error *err)
{
	const char *text = option_value(arguments, option), *name = option_rows[option].name;

	if (text && !span_to_number(span_of(text), UINT32_MAX, count))
		return misuse(err, "--%s '%s' is not a count; write it like --%s 20", name, text,
			      name);
	return 0;
}

static int read_selector(const struct arguments *arguments, struct strings *labels,
			 struct error *err)
{
	const char *text = option_value(arguments, OPTION_SELECTOR);

	for (struct span rest = span_of(text ? text : ""), label; span_next(&rest, ",", &label);) {
		if (!span_has(label, '='))
			return misuse(err,
				      "--selector '%.*s' is not KEY=VALUE; write it like "
				      "team=web,env=dev",
				      SPAN_ARGS(label));
		strings_adopt(labels, span_dup(span_trim(label)));
	}
	return 0;
}

static void keep_labelled(struct overview *all, const struct strings *labels)
{
	size_t kept = 0;

	for (size_t i = 0; i < all->sandboxes.count; i++) {
		size_t found = 0;

		while (found < labels->count &&
		       strings_contain(&all->sandboxes.items[i].labels, labels->items[found]))
			found++;
		if (found == labels->count)
			all->sandboxes.items[kept++] = all->sandboxes.items[i];
	}
	all->sandboxes.count = kept;
}

static json_t *with_age(json_t *row)
{
	uint64_t created = timestamp_milliseconds(json_text(row, "created")),
		 now = unix_milliseconds();

	if (created)
		json_put_text(row, "age", age_text(now - smaller(created, now)).text);
	return row;
}

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	bool names_only =
		option_value(arguments, OPTION_NAMES) || option_value(arguments, OPTION_IDS);
	json_auto_t *page = must(json_array());
	auto_arena struct arena arena = { 0 };
	auto_strings struct strings labels = { 0 };
	struct overview all = { 0 };
	uint64_t limit = UINT32_MAX, offset = 0;

	if (command_check_end(arguments, err) < 0 || read_selector(arguments, &labels, err) < 0 ||
	    read_count(arguments, OPTION_LIMIT, &limit, err) < 0 ||
	    read_count(arguments, OPTION_OFFSET, &offset, err) < 0)
		return MISUSED;
	if (names_only && arguments->json)
		return misuse(err,
			      "--names and --ids print plain lines; give one of them or --json");
	if (describe_all(session, &arena, &all, err) < 0)
		return FAILED;
	keep_labelled(&all, &labels);
	for (uint64_t i = offset; i < all.sandboxes.count && i - offset < limit; i++)
		if (names_only)
			output_line("%s", all.sandboxes.items[i].name);
		else if (arguments->json)
			json_array_append_new(page, summary_json(&all.sandboxes.items[i]));
		else
			json_array_append_new(page,
					      with_age(summary_json(&all.sandboxes.items[i])));
	if (!names_only)
		output_rows("sandboxes", page, "name status profile agent age", arguments->json);
	return 0;
}

const struct subcommand list_command = {
	.name = "list",
	.usage = "[OPTIONS]",
	.summary = "List the sandboxes",
	.details = "The four standing ones are always there; 'ready' means that the first use will "
		   "make it.",
	.examples = "cordon list\ncordon sandbox list --json",
	.options = TAKES(LIMIT) | TAKES(OFFSET) | TAKES(IDS) | TAKES(NAMES) | TAKES(SELECTOR),
	.run = run,
};
