/* create and run: the same sandbox, kept or thrown away. */
#include <string.h>
#include <unistd.h>

#include "cli/execute.h"
#include "cli/image.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "cli/transfer.h"
#include "runtime/base/protocol.h"
#include "runtime/base/text.h"
#include "runtime/client/link.h"
#include "runtime/client/projects.h"
#include "runtime/isolate/layout.h"

#define CREATE_OPTIONS                                                                 \
	(TAKES(NAME) | TAKES(PROFILE) | TAKES(POLICY) | TAKES(UPLOAD) | TAKES(AGENT) | \
	 TAKES(PROVIDER) | TAKES(PROJECT) | TAKES(FROM) | SETTING_OPTIONS)

static int upload_all(const struct arguments *arguments, struct session *session, struct error *err)
{
	const struct strings *uploads = &arguments->values[OPTION_UPLOAD];
	struct transfer transfer = transfer_begin();
	bool guards = uploads->count > 0 && !session->sandbox.throwaway;

	/* So that being killed meanwhile leaves no sandbox with half its files. */
	if (guards && link_own(session, true, err) < 0)
		return FAILED;
	for (size_t i = 0; i < uploads->count; i++) {
		auto_free char *source = xstrdup(uploads->items[i]);
		char *colon = access(source, F_OK) == 0 ? NULL : strrchr(source, ':');
		struct copy_end to = { session, colon ? colon + 1 : SANDBOX_WORKSPACE };

		if (colon)
			*colon = '\0';
		if (transfer_copy(&transfer, (struct copy_end){ NULL, source }, to,
				  PLACE_MAKE_PARENTS, err) < 0)
			return FAILED;
	}
	return guards && link_own(session, false, err) < 0 ? FAILED :
							     transfer_end(&transfer, false);
}

static int make(const struct arguments *arguments, struct session *session,
		struct sandbox_spec spec, struct error *err)
{
	const char *from = option_value(arguments, OPTION_FROM),
		   *folder = option_value(arguments, OPTION_PROJECT);
	struct transfer transfer = folder ? transfer_begin() : (struct transfer){ 0 };
	cleanup_with(project_source_free) struct project_source project = {
		.cloner = { .progress = &transfer.progress, .warn = transfer_warn }
	};
	auto_image struct image image = IMAGE_CLOSED;

	if ((folder && projects_prepare(session, folder, &project, &spec, err) < 0) ||
	    (from && image_obtain_shown(session, from, &image, err) < 0))
		return FAILED;
	spec.image = from ? image.id : NULL;

	int result = session_create(session, &spec, err);
	transfer_wipe();
	if (result == 0 && spec.policy->limits.disk &&
	    transfer.progress.bytes > spec.policy->limits.disk)
		output_message("the project's %s is over the disk limit, so no file can grow; "
			       "raise it with 'cordon policy set --disk'",
			       size_text(transfer.progress.bytes).text);
	return result < 0 ? FAILED : transfer_end(&transfer, false);
}

/* Makes the sandbox, starts it and fills it. A failure leaves nothing behind. */
static int bring_up(const struct arguments *arguments, struct session *session,
		    struct sandbox_spec spec, struct error *err)
{
	auto_free char *label = command_policy_label(arguments);
	auto_policy struct policy *policy = NULL;
	struct error ignored;
	int result = link_prepare(session, err) < 0 ?
			     FAILED :
			     command_load_policy(arguments, session, &policy, err);

	if (result < 0)
		return result;
	spec.profile = label;
	spec.agent = option_value(arguments, OPTION_AGENT);
	spec.policy = policy;
	if (make(arguments, session, spec, err) < 0)
		return FAILED;
	if (link_start(session, err) == 0 && upload_all(arguments, session, err) == 0)
		return 0;
	session_delete(session, &ignored);
	return FAILED;
}

static int read_spec(struct arguments *arguments, struct sandbox_spec *spec, struct error *err)
{
	if (command_take_optional_name(arguments, &spec->name, err) < 0)
		return MISUSED;
	if (execute_read_variables(arguments, &spec->variables, err) < 0)
		return MISUSED;
	for (size_t i = 0; i < spec->variables.count; i++)
		if (!utf8_valid(span_of(spec->variables.items[i])))
			return misuse(
				err,
				"--env '%s' is not UTF-8, so it cannot be stored; give it to exec",
				spec->variables.items[i]);
	return 0;
}

static int create(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_exec_request struct exec_request request = { .timeout_ms = NO_TIMEOUT_GIVEN };
	bool has_command = arguments->command.count > 0;
	struct sandbox_spec spec = { 0 };
	int result = read_spec(arguments, &spec, err);

	if (result == 0 && has_command)
		result = execute_prepare(arguments, &request, err);
	if (result == 0 && spec.name && standing_find(spec.name) &&
	    !option_value(arguments, OPTION_PROFILE) && !option_value(arguments, OPTION_POLICY))
		strings_add(&arguments->values[OPTION_PROFILE], standing_find(spec.name)->profile);
	if (result == 0)
		result = bring_up(arguments, session, spec, err);
	strings_free(&spec.variables);
	if (result < 0)
		return result;
	if (!has_command && arguments->json)
		return report_one(session, true, err);
	if (!has_command) {
		output_line("%s", session->sandbox.name);
		return 0;
	}
	if (!spec.name)
		output_message("created %s", session->sandbox.name);
	return execute(arguments, session, &request, err);
}

const struct command create_command = {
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
		   TAKES(RAW) | TAKES(DETACH) | TAKES(LIFETIME_AS_TIMEOUT),
	.runs = true,
	.run = create,
};

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_exec_request struct exec_request request = { .job.survivors = SURVIVORS_DIE,
							  .timeout_ms = NO_TIMEOUT_GIVEN };
	struct sandbox_spec spec = { option_value(arguments, OPTION_NAME), .throwaway = true };
	struct error deleting;

	if (!spec.name && arguments->command.count > 0)
		spec.name = arguments_take(arguments);
	if (spec.name && standing_find(spec.name))
		return misuse(err, "'%s' is a lasting sandbox; use 'cordon exec %s'", spec.name,
			      spec.name);

	int result = execute_prepare(arguments, &request, err);
	if (result == 0)
		result = bring_up(arguments, session, spec, err);
	if (result < 0)
		return result;
	result = execute(arguments, session, &request, err);
	if ((result < 0 ? session_delete(session, &deleting) :
			  session_discard(session, &deleting)) < 0)
		output_message("%s", deleting.text);
	return result;
}

const struct command run_command = {
	.name = "run",
	.usage = "[OPTIONS] -- COMMAND...",
	.summary = "Run a command in a throwaway sandbox",
	.details = "The sandbox, its files and its journal are gone when the command ends. Exit "
		   "codes are\n"
		   "as for exec. With --path or --script, this is 'cordon inspect'.",
	.examples = "cordon run -- python3 -c 'print(6 * 7)'\n"
		    "cordon run --profile test --upload ./project -- pytest project",
	.options = CREATE_OPTIONS | EXEC_OPTIONS,
	.runs = true,
	.exits_as_it = true,
	.run = run,
};
