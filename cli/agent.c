/* agent: a coding agent, in the sandbox of the folder that the user is in. */
#include <errno.h>
#include <unistd.h>

#include "cli/attach.h"
#include "cli/create.h"
#include "cli/execute.h"
#include "cli/output.h"
#include "cli/project_summary.h"
#include "runtime/api/agents.h"
#include "runtime/api/describe.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/terminal.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/files/ignored_secrets.h"
#include "runtime/lib/files/worktree.h"
#include "runtime/lib/wire/layout.h"

#define POLICY_OPTIONS (TAKES(POLICY) | TAKES(PROVIDER) | SETTING_OPTIONS)
#define MAKING_OPTIONS (TAKES(UPLOAD) | TAKES(FROM) | TAKES(FORWARD) | TAKES(LABEL) | TAKES(AGENT))

static enum option first_given(const struct arguments *arguments, option_set among)
{
	int option = 0;

	while (option < OPTION_COUNT &&
	       !((among & OPTION_BIT(option)) && option_value(arguments, (enum option)option)))
		option++;
	return (enum option)option;
}

static int find_folder(const struct arguments *arguments, char **ret_folder, struct error *err)
{
	const char *given = option_value(arguments, OPTION_PROJECT);
	auto_free char *home = path_home() ? path_real(path_home()) : NULL;

	if (!(*ret_folder = path_real(given ? given : ".")))
		return fail(err, errno, "cannot use the folder '%s'", given ? given : ".");
	if (!utf8_valid(span_of(*ret_folder)))
		return misuse(err, "the path '%s' is not UTF-8; rename the folder", *ret_folder);
	if (!given && ((home && path_within(home, *ret_folder)) ||
		       ignored_secrets_is_name(*ret_folder, true)))
		return misuse(err,
			      "the agent would get all of '%s', with your keys in it; change to a "
			      "project's folder, or name one with --project",
			      *ret_folder);
	if (option_value(arguments, OPTION_LIVE) && strchr(*ret_folder, ':'))
		return misuse(err,
			      "--live cannot mount '%s', which has a colon in it; leave it out",
			      *ret_folder);
	return 0;
}

static int check_preset(const struct policy *policy, const char *called, struct error *err)
{
	if (policy->agent.command.count > 0)
		return 0;
	return fail(err, ERR_INVALID,
		    "'%s' names no agent; use claude, codex, gemini or opencode, or a policy that "
		    "extends one or has a 'command' under [agent]",
		    called);
}

/* The preset and --live are spelled as the options that they stand for. */
static int load_policy(struct arguments *arguments, struct session *session,
		       const struct agent_place *place, struct policy **ret_policy,
		       struct error *err)
{
	const char *file = option_value(arguments, OPTION_POLICY);

	if (!file)
		strings_add(&arguments->values[OPTION_PROFILE], place->preset);
	if (place->is_live)
		strings_adopt(&arguments->values[OPTION_MOUNT],
			      xformat("%s:" SANDBOX_WORKSPACE, place->folder));

	int result = command_load_policy(arguments, session, ret_policy, err);
	return result < 0 ? result : check_preset(*ret_policy, file ? file : place->preset, err);
}

static int make(struct arguments *arguments, struct session *session,
		const struct agent_place *place, struct create_request wanted,
		struct policy **ret_policy, struct error *err)
{
	auto_free char *picked = NULL, *top = worktree_top(place->folder);
	int result = create_prepare(session, err) < 0 ?
			     FAILED :
			     load_policy(arguments, session, place, ret_policy, err);

	if (result < 0)
		return result;
	if ((!option_value(arguments, OPTION_LOGIN) &&
	     agents_check_key(session, *ret_policy, err) < 0) ||
	    (!wanted.name && agents_pick_name(session, place, &picked, err) < 0))
		return FAILED;
	agents_add_labels(place, &arguments->values[OPTION_LABEL]);
	if (!option_value(arguments, OPTION_AGENT))
		strings_add(&arguments->values[OPTION_AGENT], place->preset);
	strings_free(&arguments->values[OPTION_PROJECT]);
	if (!place->is_live)
		strings_add(&arguments->values[OPTION_PROJECT], place->folder);
	wanted.name = picked ? picked : wanted.name;
	wanted.policy = *ret_policy;
	if ((result = create_from_options(arguments, session, wanted, err)) < 0)
		return result;
	output_message("made '%s', on %s%s", wanted.name, place->is_live ? "" : "a copy of ",
		       place->folder);
	if (place->is_live)
		output_message("the agent sees all that is there, files such as .env too");
	if (top && strcmp(top, place->folder) != 0)
		output_message("git will not work there; for that, start from %s", top);
	return 0;
}

/* The same command line may be typed again, but a policy that is asked for is never ignored. */
static int check_options_again(struct arguments *arguments, struct session *session,
			       const struct agent_place *place, const struct policy *stored,
			       struct error *err)
{
	enum option of_policy = first_given(arguments, POLICY_OPTIONS),
		    of_making = first_given(arguments, MAKING_OPTIONS);
	auto_policy struct policy *asked = NULL;
	const char *name = session_name(session);

	if (of_making != OPTION_COUNT)
		output_message("--%s does nothing for a sandbox that exists; --new makes another",
			       option_rows[of_making].name);
	if (of_policy == OPTION_COUNT)
		return 0;

	int result = load_policy(arguments, session, place, &asked, err);
	if (result < 0)
		return result;

	int has_it = agents_have_policy(session, asked, stored, err);
	if (has_it != 0)
		return has_it < 0 ? FAILED : 0;
	return fail(err, ERR_EXISTS,
		    "this folder has '%s', whose policy is not what --%s asks for; change it with "
		    "'cordon policy set %s', or make another sandbox with --new",
		    name, option_rows[of_policy].name, name);
}

static int rejoin(struct arguments *arguments, struct session *session,
		  const struct agent_place *place, struct policy **ret_policy, struct error *err)
{
	if (session_read_policy(session, ret_policy, err) < 0 ||
	    check_preset(*ret_policy, session_name(session), err) < 0)
		return FAILED;

	int result = check_options_again(arguments, session, place, *ret_policy, err);
	if (result == 0)
		output_message(place->is_live ?
				       "rejoining '%s'" :
				       "rejoining '%s'; 'cordon pull %s' brings in your own edits",
			       session_name(session), session_name(session));
	return result;
}

/* On a terminal it is a job, which outlasts this process. Otherwise it is a command like any other.
 */
static int start(struct arguments *arguments, struct session *session, const struct policy *policy,
		 struct error *err)
{
	auto_attachment struct attachment attachment = ATTACHMENT_NONE;
	auto_exec_request struct exec_request request = { 0 };
	bool is_detached = option_value(arguments, OPTION_DETACH);
	auto_job struct job job = { 0 };

	entries_values(&policy->agent.command, &request.spawn.argv);
	for (size_t i = 0; i < arguments->command.count; i++)
		strings_add(&request.spawn.argv, arguments->command.items[i]);
	if (execute_prepare(arguments, &request, err) < 0)
		return MISUSED;
	if (is_detached || !request.spawn.terminal || arguments->json) {
		int result = execute(arguments, session, &request, err);

		if (result >= 0 && !is_detached && !arguments->json)
			project_summary_print(session);
		return result;
	}
	request.spawn.separate_stderr = false;
	if (job_start_attached(session, &request, &job, &attachment, err) < 0)
		return FAILED;
	return attach_stay(arguments, session, &job, &attachment, err);
}

static int start_or_attach(struct arguments *arguments, struct session *session,
			   const struct policy *policy, struct error *err)
{
	auto_attachment struct attachment attachment = ATTACHMENT_NONE;
	auto_job struct job job = { 0 };
	bool is_detached = option_value(arguments, OPTION_DETACH);
	bool is_attended = terminal_is_interactive() && !option_value(arguments, OPTION_NO_TTY);
	int is_running =
		(is_attended || is_detached) && !arguments->json && arguments->command.count == 0 ?
			agents_find_job(session, policy, &job, err) :
			0;
	enum option unused = first_given(arguments, TAKES(ENV) | TAKES(WORKDIR) | TAKES(TIMEOUT));

	if (is_running > 0 && unused != OPTION_COUNT)
		output_message("--%s does nothing for the agent that runs",
			       option_rows[unused].name);
	if (is_running > 0 && is_detached)
		return printf("%u\n", job.id) < 0 ? FAILED : 0;
	if (is_running != 0)
		return is_running < 0 || job_attach(session, &job, &attachment, err) < 0 ?
			       FAILED :
			       attach_stay(arguments, session, &job, &attachment, err);
	if ((!option_value(arguments, OPTION_LOGIN) &&
	     agents_check_key(session, policy, err) < 0) ||
	    agents_renew_key(session, policy, err) < 0)
		return FAILED;
	return start(arguments, session, policy, err);
}

static int enter(struct arguments *arguments, struct session *session,
		 const struct agent_place *place, struct create_request wanted, struct error *err)
{
	auto_policy struct policy *policy = NULL;
	int exists = option_value(arguments, OPTION_NEW) ?
			     0 :
			     agents_find(session, place, wanted.name, err);
	int result = exists < 0 ? FAILED :
		     exists     ? rejoin(arguments, session, place, &policy, err) :
				  make(arguments, session, place, wanted, &policy, err);

	if (result < 0)
		return result;
	session_mark_used(session);
	return (exists ? start_or_attach : start)(arguments, session, policy, err);
}

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	struct agent_place place = { arguments_take(arguments),
				     .is_live = option_value(arguments, OPTION_LIVE) };
	auto_exec_request struct exec_request checked = { 0 };
	struct create_request wanted = { 0 };
	auto_free char *folder = NULL;

	if (!place.preset || !*place.preset)
		return misuse(err, "name an agent: claude, codex, gemini or opencode");
	if (arguments_left(arguments) > 0)
		return misuse(err, "'%s' is one word too many; the agent's own go after '--'",
			      arguments_take(arguments));
	if (option_value(arguments, OPTION_DETACH) && !option_value(arguments, OPTION_TTY))
		strings_add(&arguments->values[OPTION_TTY], "");
	strings_add(&checked.spawn.argv, place.preset);
	if (execute_prepare(arguments, &checked, err) < 0 ||
	    attach_check_options(arguments, err) < 0)
		return MISUSED;

	int result = find_folder(arguments, &folder, err);
	place.folder = folder;
	if (result == 0)
		result = create_read_name_and_variables(arguments, &wanted, err);
	if (result == 0)
		result = enter(arguments, session, &place, wanted, err);
	strings_free(&wanted.variables);
	return result;
}

const struct subcommand agent_command = {
	.name = "agent",
	.usage = "PRESET [OPTIONS] [-- ARGUMENTS...]",
	.summary = "Run claude, codex, gemini or opencode on a copy of this folder",
	.details = "It makes a sandbox, or rejoins this folder's. The agent's key comes from your "
		   "environment\nor a provider, and stays outside. Ctrl-\\ detaches, and the agent "
		   "outlasts your terminal.\n'cordon apply' takes its work.",
	.examples = "cordon agent claude\n"
		    "cordon agent codex --use npm --tool cargo\n"
		    "cordon agent claude -- -p 'fix the failing test'",
	.options = (CREATE_OPTIONS &
		    ~(TAKES(PROFILE) | TAKES(AUTO_PROVIDERS) | TAKES(NO_AUTO_PROVIDERS))) |
		   EXEC_OPTIONS | TAKES(DETACH_KEY) | TAKES(DETACH) | TAKES(NEW) | TAKES(LIVE) |
		   TAKES(LOGIN),
	.runs = true,
	.exits_as_it = true,
	.run = run,
};
