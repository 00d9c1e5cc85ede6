#include "cli/command.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/settings.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/secrets.h"
#include "runtime/host/store/recent.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"

/* In the order of the help. A row without a command is a heading. */
static const struct {
	const struct subcommand *command;
	const char *also; /* the heading, or another name for the command */
} table[] = {
	{ .also = "Sandboxes" },
	{ &create_command },
	{ &run_command },
	{ &exec_command },
	{ &connect_command },
	{ &start_command },
	{ &stop_command },
	{ &pause_command },
	{ &resume_command },
	{ &delete_command, "kill" },
	{ .also = "Untrusted code" },
	{ &inspect_command },
	{ &report_command },
	{ .also = "For agents" },
	{ &mcp_command },
	{ &browser_command },
	{ &desktop_command },
	{ .also = "Jobs" },
	{ &job_list_command, "jobs" },
	{ &job_output_command },
	{ &job_wait_command },
	{ &job_signal_command },
	{ .also = "Files" },
	{ &copy_command, "cp" },
	{ &upload_command },
	{ &download_command },
	{ &read_command },
	{ &write_command },
	{ .also = "Projects and snapshots" },
	{ &diff_command },
	{ &apply_command },
	{ &fetch_command },
	{ &snapshot_list_command, "snapshots" },
	{ &snapshot_delete_command },
	{ &snapshot_command },
	{ &restore_command },
	{ &fork_command },
	{ .also = "Images" },
	{ &image_add_command },
	{ &image_list_command, "images" },
	{ &image_delete_command },
	{ .also = "Reports" },
	{ &list_command, "ls" },
	{ &get_command },
	{ &ps_command },
	{ &logs_command },
	{ &usage_command },
	{ &status_command },
	{ &doctor_command },
	{ &term_command },
	{ &completions_command },
	{ .also = "Policy" },
	{ &policy_list_command },
	{ &policy_get_command },
	{ &policy_check_command },
	{ &policy_explain_command },
	{ &policy_set_command },
	{ &policy_allow_command },
	{ &policy_revoke_command },
	{ &policy_update_command },
	{ &policy_import_command },
	{ &policy_learn_command },
	{ &policy_keys_command },
	{ &approvals_command },
	{ &approve_command },
	{ &reject_command },
	{ .also = "Secrets" },
	{ &provider_create_command },
	{ &provider_update_command },
	{ &provider_list_command },
	{ &provider_get_command },
	{ &provider_delete_command },
	{ &inference_set_command },
	{ &inference_get_command },
	{ &inference_delete_command },
	{ .also = "Ports" },
	{ &forward_start_command },
	{ &forward_stop_command },
	{ &forward_list_command },
};

static void explain_unknown(char *const *words, struct error *err)
{
	auto_free char *both = xformat("%s %s", words[0], words[1] ? words[1] : "");
	auto_free char *group = xformat("%s ", words[0]);
	struct suggestion near = { .typed = words[0] };
	const struct subcommand *command;

	for (size_t cursor = 0; (command = command_next(&cursor));) {
		if (span_starts(span_of(command->name), group) && near.typed != both)
			near = (struct suggestion){ .typed = both };
		suggestion_offer(&near, command->name);
	}
	error_set(err, 0, "'%s' is not a command of this version of Cordon", near.typed);
	if (near.best)
		error_advise(err, "did you mean '%s'?", near.best);
	else
		error_advise(err, "'cordon --help' lists the commands");
}

const struct subcommand *command_find(char ***argv, struct error *err)
{
	char **words = *argv;
	struct span first, second;

	for (size_t i = 0; i < COUNT(table); i++) {
		const struct subcommand *command = table[i].command;

		if (!command)
			continue;

		bool grouped = span_split(span_of(command->name), ' ', &first, &second);
		bool is_named = span_is(first, words[0]) &&
				(!grouped || (words[1] && span_is(second, words[1])));
		if (is_named || (table[i].also && strcmp(table[i].also, words[0]) == 0)) {
			*argv += 1 + (grouped && is_named);
			return command;
		}
	}
	explain_unknown(words, err);
	return NULL;
}

const struct subcommand *command_next(size_t *cursor)
{
	while (*cursor < COUNT(table) && !table[*cursor].command)
		++*cursor;
	return *cursor < COUNT(table) ? table[(*cursor)++].command : NULL;
}

bool command_print_overview(const char *group)
{
	auto_buffer struct buffer text = { 0 };

	for (size_t i = 0; i < COUNT(table); i++) {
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

int command_take_name(struct arguments *arguments, const char **ret_name, struct error *err)
{
	*ret_name = option_value(arguments, OPTION_NAME);
	if (!*ret_name)
		*ret_name = arguments_take(arguments);
	if (!*ret_name)
		return misuse(err, "name a sandbox, such as coder-sandbox");
	return sandbox_check_name(*ret_name, err) < 0 ? MISUSED : 0;
}

int command_take_name_or_last(struct arguments *arguments, struct session *session,
			      const char **ret_name, struct error *err)
{
	if (option_value(arguments, OPTION_NAME) || arguments_left(arguments) > 0)
		return command_take_name(arguments, ret_name, err);
	if (session_open_store(session, err) < 0)
		return FAILED;

	auto_free char *last = recent_read(&session->store);
	if (!last)
		return command_take_name(arguments, ret_name, err);
	if (session_find(session, last, err) < 0)
		return err->code != ENOENT ?
			       FAILED :
			       misuse(err, "'%s', the sandbox last used, is gone; name a sandbox",
				      last);
	output_message("using '%s', the sandbox last used", last);
	strings_add(&arguments->values[OPTION_NAME], last);
	return command_take_name(arguments, ret_name, err);
}

int command_use(struct session *session, const char *name, struct error *err)
{
	if (session_open(session, name, err) < 0)
		return FAILED;
	if (!session_is_throwaway(session))
		recent_write(&session->store, name);
	return 0;
}

bool command_is_openshell(void)
{
	return strcmp(program_invocation_short_name, "openshell") == 0;
}

int command_read_duration(const struct arguments *arguments, enum option option,
			  uint64_t *milliseconds, struct error *err)
{
	const char *text = option_value(arguments, option);

	if (!text || duration_parse(text, milliseconds, err) == 0)
		return 0;
	error_place(err, "--%s", option_rows[option].name);
	return MISUSED;
}

int command_check_end(struct arguments *arguments, struct error *err)
{
	const char *extra = arguments_take(arguments);

	return extra ? misuse(err, "'%s' is one word too many", extra) : 0;
}

int command_take_optional_name(struct arguments *arguments, const char **ret_name,
			       struct error *err)
{
	if ((option_value(arguments, OPTION_NAME) || arguments_left(arguments) > 0) &&
	    command_take_name(arguments, ret_name, err) < 0)
		return MISUSED;
	return command_check_end(arguments, err);
}

int command_take_only_name(struct arguments *arguments, struct session *session,
			   const char **ret_name, struct error *err)
{
	int named = command_take_name_or_last(arguments, session, ret_name, err);

	return named < 0 ? named : command_check_end(arguments, err);
}

int command_find_sandbox(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *name;
	int named = command_take_only_name(arguments, session, &name, err);

	return named < 0 ? named : session_find(session, name, err);
}

char *command_policy_label(const struct arguments *arguments)
{
	const char *profile = option_value(arguments, OPTION_PROFILE),
		   *file = option_value(arguments, OPTION_POLICY);

	return file ? path_leaf(file) : xstrdup(profile ? profile : "coder");
}

void command_print_notes(const struct strings *notes)
{
	for (size_t i = 0; i < notes->count; i++)
		output_message("%s", notes->items[i]);
}

bool command_means_sandbox(const struct arguments *arguments)
{
	static const enum option of_sandbox[] = { OPTION_NAME, OPTION_REVISION };

	if (!option_value(arguments, OPTION_PROFILE) && !option_value(arguments, OPTION_POLICY))
		return true;
	for (size_t i = 0; i < COUNT(of_sandbox); i++)
		if (option_value(arguments, of_sandbox[i]))
			output_message("--%s is for a sandbox, and does nothing beside --profile "
				       "or --policy",
				       option_rows[of_sandbox[i]].name);
	return false;
}

int command_load_choice(struct session *session, struct policy_choice choice,
			struct policy **ret_policy, struct error *err)
{
	auto_strings struct strings problems = { 0 };

	if (session_load_policy(session, choice, ret_policy, &problems, err) < 0)
		return problems.count > 0 ? output_problems(&problems, err) : FAILED;
	command_print_notes(&(*ret_policy)->notes);
	return 0;
}

int command_load_policy(const struct arguments *arguments, struct session *session,
			struct policy **ret_policy, struct error *err)
{
	const char *profile = option_value(arguments, OPTION_PROFILE);
	const char *file = option_value(arguments, OPTION_POLICY);
	cleanup_with(settings_free) struct settings settings = { 0 };

	if (profile && file)
		return misuse(err,
			      "give --profile or --policy, not both; a file can say 'extends = %s'",
			      profile);

	int read = settings_read(arguments, &settings, err);
	if (read < 0)
		return read;

	struct policy_choice choice = { profile ? profile : "coder", file, NULL, settings.items,
					settings.count };
	if (command_load_choice(session, choice, ret_policy, err) < 0)
		return FAILED;
	return secrets_attach_providers(&session->store, &arguments->values[OPTION_PROVIDER],
					ret_policy, err);
}
