/* mcp: reads what the operator offers, and hands the streams to the server. */
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/output.h"
#include "runtime/frontends/mcp/server.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/random.h"

/* None of them allows a connection. */
static const char *const usual_profiles[] = { "coder", "code-interpreter-v1", "browser-chromium",
					      "desktop" };

static int add_policy(struct mcp_config *config, struct session *session,
		      struct policy_choice choice, struct error *err)
{
	auto_free char *name = path_leaf(choice.file ? choice.file : choice.profile);
	struct policy *policy = NULL;

	if (choice.file && strcmp(choice.file, "-") == 0)
		return misuse(err, "--policy -: standard input carries the protocol; name a file");
	if (command_load_choice(session, choice, &policy, err) < 0)
		return FAILED;
	return mcp_config_add_policy(config, name, policy, err);
}

static int read_config(const struct arguments *arguments, struct session *session,
		       struct mcp_config *config, struct error *err)
{
	const struct strings *files = &arguments->values[OPTION_OFFERED_POLICY],
			     *profiles = &arguments->values[OPTION_OFFERED_PROFILE],
			     *folders = &arguments->values[OPTION_OFFERED_FOLDER];
	int result = 0;

	for (size_t i = 0; result == 0 && i < files->count; i++)
		result = add_policy(config, session,
				    (struct policy_choice){ .file = files->items[i] }, err);
	for (size_t i = 0; result == 0 && i < profiles->count; i++)
		result = add_policy(config, session, (struct policy_choice){ profiles->items[i] },
				    err);
	for (size_t i = 0;
	     result == 0 && files->count + profiles->count == 0 && i < COUNT(usual_profiles); i++)
		result = add_policy(config, session, (struct policy_choice){ usual_profiles[i] },
				    err);
	for (size_t i = 0; result == 0 && i < folders->count; i++)
		result = mcp_config_add_folder(config, folders->items[i], err);
	return result < 0 ? result : session_state_folder(session, &config->state, err);
}

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *agent = option_value(arguments, OPTION_AGENT);
	auto_free char *unique = xformat("mcp-%08x", (uint32_t)random_number());
	cleanup_with(mcp_config_free) struct mcp_config config = { .agent = agent && *agent ?
										    agent :
										    unique };
	int result = command_check_end(arguments, err);

	if (result == 0)
		result = read_config(arguments, session, &config, err);
	if (result < 0)
		return result;
	if (isatty(STDIN_FILENO))
		output_message("waiting for an MCP client on standard input; Ctrl-D ends it");
	mcp_serve(session, &config);
	return 0;
}

const struct subcommand mcp_command = {
	.name = "mcp",
	.usage = "[--profile PROFILE]... [--policy FILE]... [--folder DIR]... [--agent LABEL]",
	.summary = "Serve sandboxes to an agent, by the Model Context Protocol on stdio",
	.details = "The agent gets only what is offered here, and by default the profiles coder, "
		   "code-interpreter-v1,\nbrowser-chromium and desktop. Its sandboxes go when the "
		   "connection ends. Those that it asks to\nkeep are open to later connections "
		   "with the same --agent.",
	.examples = "cordon mcp\ncordon mcp --policy pypi.ini --profile browser-chromium --folder "
		    "~/src --agent helper",
	.options = TAKES(OFFERED_PROFILE) | TAKES(OFFERED_POLICY) | TAKES(OFFERED_FOLDER) |
		   TAKES(AGENT),
	.run = run,
};
