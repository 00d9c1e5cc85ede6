/* create and run: the same sandbox, kept or thrown away. */
#include <string.h>
#include <unistd.h>

#include "cli/copy_progress.h"
#include "cli/execute.h"
#include "cli/image.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/live.h"
#include "runtime/api/projects.h"
#include "runtime/api/sandboxes.h"
#include "runtime/host/store/recent.h"
#include "runtime/lib/base/terminal.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/protocol.h"

#define CREATE_OPTIONS                                                                            \
	(TAKES(NAME) | TAKES(PROFILE) | TAKES(POLICY) | TAKES(UPLOAD) | TAKES(AGENT) |            \
	 TAKES(PROVIDER) | TAKES(PROJECT) | TAKES(FROM) | TAKES(NO_GIT_IGNORE) | TAKES(FORWARD) | \
	 TAKES(LABEL) | SETTING_OPTIONS)

static int upload_all(const struct arguments *arguments, struct session *session, struct error *err)
{
	const struct strings *uploads = &arguments->values[OPTION_UPLOAD];
	struct transfer transfer = transfer_begin();

	transfer.heeds_gitignore = !option_value(arguments, OPTION_NO_GIT_IGNORE);
	for (size_t i = 0; i < uploads->count; i++) {
		auto_free char *source = xstrdup(uploads->items[i]);
		char *colon = transfer_upload_colon(source);
		struct copy_end to = { session, colon ? colon + 1 : SANDBOX_WORKSPACE };

		if (colon)
			*colon = '\0';
		if (transfer_copy(&transfer, (struct copy_end){ NULL, source }, to,
				  PLACE_MAKE_PARENTS, err) < 0)
			return FAILED;
	}
	return transfer_end(&transfer, false);
}

static int forward_all(const struct arguments *arguments, struct session *session,
		       struct error *err)
{
	const struct strings *ports = &arguments->values[OPTION_FORWARD];

	for (size_t i = 0; i < ports->count; i++)
		if (live_forward(session, ports->items[i], true, err) < 0)
			return fail_within(err, "--forward");
	return 0;
}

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

	spec.labels = &arguments->values[OPTION_LABEL];
	if (check_labels(spec.labels, err) < 0)
		return MISUSED;

	int result = link_prepare(session, err) < 0 ?
			     FAILED :
			     command_load_policy(arguments, session, &policy, err);
	if (result < 0)
		return result;
	spec.profile = label;
	spec.agent = option_value(arguments, OPTION_AGENT);
	spec.policy = policy;
	/* So that being killed meanwhile leaves no sandbox with half its files. */
	spec.is_unfinished = !spec.throwaway && arguments->values[OPTION_UPLOAD].count > 0;
	if (make(arguments, session, spec, err) < 0)
		return FAILED;
	if (link_start(session, err) == 0 && forward_all(arguments, session, err) == 0 &&
	    upload_all(arguments, session, err) == 0) {
		sandbox_finish(&session->sandbox);
		return 0;
	}
	session_discard(session, &ignored);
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

/* Makes the sandbox, runs the request in it, and deletes it. */
static int run_once(struct arguments *arguments, struct session *session, struct sandbox_spec spec,
		    struct exec_request *request, struct error *err)
{
	bool saves =
		option_value(arguments, OPTION_PROJECT) && !option_value(arguments, OPTION_DISCARD);
	struct error deleting;

	if (spec.name && standing_find(spec.name))
		return misuse(err, "'%s' is a lasting sandbox; use 'cordon exec %s'", spec.name,
			      spec.name);
	spec.throwaway = true;
	request->spawn.survivors = SURVIVORS_DIE;

	int result = bring_up(arguments, session, spec, err);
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
static int keep(struct arguments *arguments, struct session *session, struct sandbox_spec spec,
		const struct exec_request *request, struct error *err)
{
	if (spec.name && standing_find(spec.name) && !option_value(arguments, OPTION_PROFILE) &&
	    !option_value(arguments, OPTION_POLICY))
		strings_add(&arguments->values[OPTION_PROFILE], standing_find(spec.name)->profile);

	int result = bring_up(arguments, session, spec, err);
	if (result < 0)
		return result;
	recent_write(&session->store, session_name(session));
	if (request->spawn.argv.count > 0) {
		if (!spec.name)
			output_message("created %s", session_name(session));
		return execute(arguments, session, request, err);
	}
	if (arguments->json)
		return report_one(session, true, err);
	output_line("%s", session_name(session));
	return 0;
}

static int create(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_exec_request struct exec_request request = { .timeout_ms = NO_TIMEOUT_GIVEN };
	struct sandbox_spec spec = { 0 };
	int result = read_spec(arguments, &spec, err);

	if (result == 0)
		result = read_request(arguments, &request, err);
	if (result == 0)
		result = option_value(arguments, OPTION_NO_KEEP) ?
				 run_once(arguments, session, spec, &request, err) :
				 keep(arguments, session, spec, &request, err);
	strings_free(&spec.variables);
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
	struct sandbox_spec spec = { option_value(arguments, OPTION_NAME) };

	if (!spec.name && arguments->command.count > 0)
		spec.name = arguments_take(arguments);
	if (execute_prepare(arguments, &request, err) < 0)
		return MISUSED;
	return run_once(arguments, session, spec, &request, err);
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
