#include "cli/help.h"

#include <stdio.h>
#include <string.h>

#include "runtime/lib/base/text.h"

static void explain_unknown(const struct command_row *table, char *const *words, struct error *err)
{
	auto_free char *both = xformat("%s %s", words[0], words[1] ? words[1] : "");
	auto_free char *group = xformat("%s ", words[0]);
	struct suggestion near = { .typed = words[0] };
	const struct subcommand *command;

	while ((command = command_next(&table))) {
		if (span_starts(span_of(command->name), group) && near.typed != both)
			near = (struct suggestion){ .typed = both };
		suggestion_offer(&near, command->name);
	}
	error_set(err, ERR_INVALID, "'%s' is not a command of this version of Cordon", near.typed);
	if (near.best)
		error_advise(err, "did you mean '%s'?", near.best);
	else
		error_advise(err, "'cordon --help' lists the commands");
}

size_t command_match(struct span *name, char *const *words)
{
	size_t count = 0;

	for (struct span rest = *name, word;
	     words[count] && span_next(&rest, " ", &word) && span_is(word, words[count]); count++)
		*name = span_trim(rest);
	return count;
}

const struct subcommand *command_find(const struct command_row *table, char ***argv,
				      struct error *err)
{
	char **words = *argv;

	for (size_t i = 0; table[i].command || table[i].also; i++) {
		const struct subcommand *command = table[i].command;

		if (!command)
			continue;

		struct span rest = span_of(command->name);
		size_t count = command_match(&rest, words);
		if (rest.length == 0 || (table[i].also && strcmp(table[i].also, words[0]) == 0)) {
			*argv += rest.length == 0 ? count : 1;
			return command;
		}
	}
	explain_unknown(table, words, err);
	return NULL;
}

const struct subcommand *command_next(const struct command_row **cursor)
{
	while (!(*cursor)->command && (*cursor)->also)
		++*cursor;
	return (*cursor)->command ? (*cursor)++->command : NULL;
}

bool command_print_overview(const struct command_row *table, const char *group)
{
	auto_buffer struct buffer text = { 0 };

	for (size_t i = 0; table[i].command || table[i].also; i++) {
		const struct subcommand *command = table[i].command;

		if (!command && !group)
			buffer_printf(&text, "\n%s\n", table[i].also);
		else if (command && (!group || (span_starts(span_of(command->name), group) &&
						command->name[strlen(group)] == ' ')))
			buffer_printf(&text, "  %-18s%s\n", command->name, command->summary);
	}
	if (buffer_length(&text) == 0)
		return false;
	if (group)
		printf("Usage: cordon %s COMMAND [OPTIONS]\n\n", group);
	else
		puts("Usage: cordon [-g ssh://HOST] [sandbox] COMMAND [OPTIONS]\n\n"
		     "Runs code in sandboxes that see and reach only what their policy grants.");
	printf("%s\nExamples:\n"
	       "  cordon run -- python3 -c 'print(6 * 7)'\n"
	       "  cordon copy ./project coder-sandbox:/workspace/\n"
	       "  cordon policy allow coder-sandbox pypi.org\n\n"
	       "'cordon COMMAND --help' has more.\n",
	       buffer_text(&text));
	return true;
}

void command_print_help(const struct subcommand *command)
{
	printf("Usage: cordon %s %s\n\n%s.\n", command->name, command->usage, command->summary);
	if (command->details)
		printf("\n%s\n", command->details);
	puts("\nOptions:");
	for (int i = 0; i < OPTION_COUNT; i++) {
		const struct option_row *row = &option_rows[i];
		auto_free char *form = xformat("--%s %s", row->name, row->value ? row->value : "");

		if (!((command->options | COMMON_OPTIONS) & OPTION_BIT(i)))
			continue;
		printf(row->letter ? "  -%c, " : "  %c   ", row->letter ? row->letter : ' ');
		printf("%-24s %s\n", form, row->help);
	}
	puts("\nExamples:");
	for (struct span rest = span_of(command->examples), line; span_next(&rest, "\n", &line);)
		printf("  %.*s\n", SPAN_ARGS(line));
}
