#include "cli/command.h"

#include <errno.h>
#include <string.h>

#include "cli/output.h"
#include "cli/settings.h"
#include "runtime/api/providers.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"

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
	auto_free char *last = NULL;

	if (option_value(arguments, OPTION_NAME) || arguments_left(arguments) > 0)
		return command_take_name(arguments, ret_name, err);
	if (session_last_used(session, &last, err) < 0)
		return FAILED;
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
	session_mark_used(session);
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
	return providers_attach(session, &arguments->values[OPTION_PROVIDER], ret_policy, err);
}
