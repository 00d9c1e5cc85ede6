/* create and run: the same sandbox, kept or thrown away. */
#include "cli/create.h"

#include <string.h>

#include "cli/copy_progress.h"
#include "cli/execute.h"
#include "cli/output.h"
#include "cli/report.h"
#include "runtime/api/images.h"
#include "runtime/api/providers.h"
#include "runtime/lib/base/terminal.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/protocol.h"

static int check_labels(const struct strings *labels, struct error *err)
{
	for (size_t i = 0; i < labels->count; i++)
		if (*labels->items[i] == '=' || !strchr(labels->items[i], '=') ||
		    !utf8_valid(span_of(labels->items[i])))
			return misuse(err,
				      "--label '%s' is not KEY=VALUE in UTF-8; write it like "
				      "--label team=web",
				      labels->items[i]);
	return 0;
}

static int make_missing_providers(const struct arguments *arguments, struct session *session,
				  struct error *err)
{
	const struct strings *names = &arguments->values[OPTION_PROVIDER];

	for (size_t i = 0; i < names->count && option_value(arguments, OPTION_AUTO_PROVIDERS) &&
			   !option_value(arguments, OPTION_NO_AUTO_PROVIDERS);
	     i++) {
		auto_arena struct arena arena = { 0 };
		struct provider_change change = { provider_type_find(names->items[i], &arena, err),
						  .from_existing = true };
		struct provider provider = { 0 };

		if (!change.type ||
		    providers_get(session, names->items[i], &provider, &arena, err) == 0 ||
		    err->kind != ERR_NOT_FOUND)
			continue;
		if (providers_store(session, names->items[i], &change, &provider, &arena, err) < 0)
			return fail_within(err, "--auto-providers");
		output_message("stored the provider '%s', from your environment", provider.name);
	}
	return 0;
}

/* OpenShell's "base" is its default image, for which the host's programs stand here. */
static const char *chosen_image(const struct arguments *arguments, struct session *session)
{
	const char *image = option_value(arguments, OPTION_FROM);

	if (!image || !command_is_openshell() || strcmp(image, "base") != 0 ||
	    images_has(session, image))
		return image;
	output_message("no image is named 'base', so the sandbox has the host's programs");
	return NULL;
}

int create_from_options(const struct arguments *arguments, struct session *session,
			struct create_request request, struct error *err)
{
	const struct strings *uploads = &arguments->values[OPTION_UPLOAD];
	auto_strings struct strings sources = { 0 }, destinations = { 0 };
	auto_free char *label = command_policy_label(arguments);
	auto_policy struct policy *policy = NULL;
	struct progress_line shown = progress_line_begin();

	request.labels = arguments->values[OPTION_LABEL];
	if (check_labels(&request.labels, err) < 0)
		return MISUSED;

	int result = create_prepare(session, err) < 0 ||
				     make_missing_providers(arguments, session, err) < 0 ?
			     FAILED :
		     request.policy ? 0 :
				      command_load_policy(arguments, session, &policy, err);
	if (result < 0)
		return result;
	for (size_t i = 0; i < uploads->count; i++) {
		const char *colon = copy_word_colon(uploads->items[i]);

		strings_adopt(&sources, copy_word_source(uploads->items[i]));
		strings_adopt(&destinations,
			      copy_word_destination(sources.items[i],
						    colon ? colon + 1 : SANDBOX_WORKSPACE));
	}
	request.policy = policy ? policy : request.policy;
	request.profile = label;
	request.agent = option_value(arguments, OPTION_AGENT);
	request.image = chosen_image(arguments, session);
	request.project = option_value(arguments, OPTION_PROJECT);
	request.discards = option_value(arguments, OPTION_DISCARD);
	request.upload_sources = sources;
	request.upload_destinations = destinations;
	request.copying = (struct copy_options){
		.progress = &shown.progress,
		.warn = progress_line_warn,
		.ignored = option_value(arguments, OPTION_NO_GIT_IGNORE) ? NULL : &shown.ignored,
	};
	request.forwards = arguments->values[OPTION_FORWARD];
	result = create_sandbox(session, &request, err);
	progress_line_wipe();
	if (result == 0 && command_is_openshell() && !arguments->json) {
		output_line("Created sandbox: %s", session_name(session));
		fflush(stdout);
	}
	return result < 0 ? FAILED : progress_line_end(&shown, false);
}

int create_read_name_and_variables(struct arguments *arguments, struct create_request *wanted,
				   struct error *err)
{
	if (command_take_optional_name(arguments, &wanted->name, err) < 0)
		return MISUSED;
	if (execute_read_variables(arguments, &wanted->variables, err) < 0)
		return MISUSED;
	for (size_t i = 0; i < wanted->variables.count; i++)
		if (!utf8_valid(span_of(wanted->variables.items[i])))
			return misuse(
				err,
				"--env '%s' is not UTF-8, so it cannot be stored; give it to exec",
				wanted->variables.items[i]);
	return 0;
}

/* Makes the sandbox, runs the request in it, and deletes it. */
static int run_once(struct arguments *arguments, struct session *session,
		    struct create_request wanted, struct exec_request *request, struct error *err)
{
	bool saves =
		option_value(arguments, OPTION_PROJECT) && !option_value(arguments, OPTION_DISCARD);
	struct error deleting;

	if (wanted.name && standing_find(wanted.name))
		return misuse(err, "'%s' is a lasting sandbox; use 'cordon exec %s'", wanted.name,
			      wanted.name);
	wanted.lifespan = LIFESPAN_THROWAWAY;
	request->spawn.survivors = SURVIVORS_DIE;

	int result = create_from_options(arguments, session, wanted, err);
	if (result < 0)
		return result;
	result = execute(arguments, session, request, err);
	if ((saves      ? session_delete :
	     result < 0 ? session_discard :
			  session_discard_idle)(session, &deleting) < 0)
		output_message("%s", deleting.text);
	return result;
}

/* With no command, OpenShell opens a shell, and a sandbox that is not kept has no other use. */
static int read_request(struct arguments *arguments, struct exec_request *request,
			struct error *err)
{
	bool is_detached = option_value(arguments, OPTION_DETACH),
	     is_kept = !option_value(arguments, OPTION_NO_KEEP);
	bool is_attended = !is_detached && !arguments->json &&
			   !option_value(arguments, OPTION_NO_TTY) && terminal_is_interactive();

	if (is_detached && !is_kept)
		return misuse(err, "--no-keep deletes the sandbox as cordon ends, and --detach "
				   "ends it at once; use --lifetime with --on-timeout delete");
	if (is_kept && option_value(arguments, OPTION_DISCARD))
		return misuse(err,
			      "--discard goes with --no-keep here; or give it to 'cordon delete'");
	if (arguments->command.count > 0)
		return execute_prepare(arguments, request, err);
	if (!is_kept || (command_is_openshell() && is_attended))
		return execute_prepare_login(arguments, request, err);
	return 0;
}

/* Makes the sandbox, and runs the request in it if that has a command. */
static int keep(struct arguments *arguments, struct session *session, struct create_request wanted,
		const struct exec_request *request, struct error *err)
{
	if (wanted.name && standing_find(wanted.name) && !option_value(arguments, OPTION_PROFILE) &&
	    !option_value(arguments, OPTION_POLICY))
		strings_add(&arguments->values[OPTION_PROFILE],
			    standing_find(wanted.name)->profile);

	int result = create_from_options(arguments, session, wanted, err);
	if (result < 0)
		return result;
	session_mark_used(session);
	if (request->spawn.argv.count > 0) {
		if (!wanted.name && !command_is_openshell())
			output_message("created %s", session_name(session));
		return execute(arguments, session, request, err);
	}
	if (arguments->json)
		return report_one(session, true, err);
	if (!command_is_openshell())
		output_line("%s", session_name(session));
	return 0;
}

static int create(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_exec_request struct exec_request request = { .timeout_ms = NO_TIMEOUT_GIVEN };
	struct create_request wanted = { 0 };
	int result = create_read_name_and_variables(arguments, &wanted, err);

	if (result == 0)
		result = read_request(arguments, &request, err);
	if (result == 0)
		result = option_value(arguments, OPTION_NO_KEEP) ?
				 run_once(arguments, session, wanted, &request, err) :
				 keep(arguments, session, wanted, &request, err);
	strings_free(&wanted.variables);
	return result;
}

const struct subcommand create_command = {
	.name = "create",
	.usage = "[NAME] [OPTIONS] [-- COMMAND...]",
	.summary = "Make a sandbox and start it",
	.details = "Prints its name, which is picked for you if you give none. With a command, "
		   "runs that\n"
		   "as exec does. Its /workspace and home last until 'cordon delete'.",
	.examples = "cordon create api --policy api.ini\n"
		    "cordon create work --project ~/src/app --lifetime 30m --memory 4G\n"
		    "cordon create --profile test --upload ./project --env DEBUG=1",
	.options = CREATE_OPTIONS | TAKES(ENV) | TAKES(WORKDIR) | TAKES(TTY) | TAKES(NO_TTY) |
		   TAKES(RAW) | TAKES(DETACH) | TAKES(NO_KEEP) | TAKES(DISCARD) |
		   TAKES(LIFETIME_AS_TIMEOUT),
	.runs = true,
	.run = create,
};

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_exec_request struct exec_request request = { .timeout_ms = NO_TIMEOUT_GIVEN };
	struct create_request wanted = { option_value(arguments, OPTION_NAME) };

	if (!wanted.name && arguments->command.count > 0)
		wanted.name = arguments_take(arguments);
	if (execute_prepare(arguments, &request, err) < 0)
		return MISUSED;
	return run_once(arguments, session, wanted, &request, err);
}

const struct subcommand run_command = {
	.name = "run",
	.usage = "[OPTIONS] -- COMMAND...",
	.summary = "Run a command in a throwaway sandbox",
	.details = "The sandbox, its files and its journal are gone when the command ends, but for "
		   "what it\n"
		   "changed of a --project, which is saved. Exit codes are as for exec. With "
		   "--path or --script,\n"
		   "this is 'cordon inspect'.",
	.examples = "cordon run -- python3 -c 'print(6 * 7)'\n"
		    "cordon run --profile test --upload ./project -- pytest project",
	.options = CREATE_OPTIONS | EXEC_OPTIONS | TAKES(DISCARD),
	.runs = true,
	.exits_as_it = true,
	.run = run,
};
