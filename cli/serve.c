/* serve, and its keys. OpenSSL would weigh on every command, so all of it is a program of its own.
 */
#include <errno.h>
#include <unistd.h>

#include "cli/command.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/wire/helper.h"

/* cordon-serve is given what to do, and an object with each option's values. */
static int pass_on(struct arguments *arguments, const char *action, const char *name,
		   struct error *err)
{
	json_auto_t *options = must(json_pack("{s:b}", "wants_json", arguments->json));
	auto_free char *folder = NULL;

	for (int i = 0; i < OPTION_COUNT; i++)
		if (arguments->values[i].count > 0)
			json_object_set_new(options, option_rows[i].name,
					    json_from_strings(&arguments->values[i]));
	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (helper_folder(&folder, err) < 0)
		return FAILED;

	auto_free char *path = path_clean(folder, "cordon-serve"),
		       *text = must(json_dumps(options, JSON_COMPACT));
	execl(path, path, action, text, name, NULL);
	error_set(err, errno, "cannot start %s", path);
	return fail_advising(err, "install Cordon whole, with 'make install'");
}

static int serve(struct arguments *arguments, struct session *session, struct error *err)
{
	return pass_on(arguments, "serve", NULL, err);
}

const struct subcommand serve_command = {
	.name = "serve",
	.usage = "[OPTIONS]",
	.summary = "Serve sandboxes to programs that use E2B's SDKs",
	.details = "They get only the templates that are offered here: by default base, "
		   "code-interpreter-v1 and\n"
		   "desktop, with no network. --memory is for a template that has no limit of its "
		   "own; by default 1G.",
	.examples = "cordon serve key create ada\ncordon serve\ncordon serve --policy pypi.ini "
		    "--listen 0.0.0.0:8443 --tls-cert chain.pem --tls-key key.pem",
	.options = TAKES(LISTEN) | TAKES(OFFERED_PROFILE) | TAKES(OFFERED_POLICY) |
		   TAKES(OFFERED_IMAGE) | TAKES(TLS_CERT) | TAKES(TLS_KEY) | TAKES(BEHIND_PROXY) |
		   TAKES(DOMAIN) | TAKES(PUBLIC_PORTS) | TAKES(KEYS) | TAKES(MEMORY) |
		   TAKES(BUDGET) | TAKES(PEERS) | TAKES(PEER_INDEX) | TAKES(PEER_SECRET),
	.run = serve,
};

static int pass_on_with_name(struct arguments *arguments, const char *action, struct error *err)
{
	const char *name = arguments_take(arguments);

	return name ? pass_on(arguments, action, name, err) : misuse(err, "name the key");
}

static int create_key(struct arguments *arguments, struct session *session, struct error *err)
{
	return pass_on_with_name(arguments, "create", err);
}

const struct subcommand serve_key_create_command = {
	.name = "serve key create",
	.usage = "NAME [OPTIONS]",
	.summary = "Make a key for the server, and print it this once",
	.details = "--memory is for all of its sandboxes together; by default 100G.",
	.examples = "cordon serve key create ada\ncordon serve key create ci --sandboxes 20 "
		    "--memory 16G",
	.options = TAKES(KEYS) | TAKES(SANDBOXES) | TAKES(MEMORY),
	.run = create_key,
};

static int list_keys(struct arguments *arguments, struct session *session, struct error *err)
{
	return pass_on(arguments, "list", NULL, err);
}

const struct subcommand serve_key_list_command = {
	.name = "serve key list",
	.usage = "",
	.summary = "List the server's keys, with their quotas",
	.examples = "cordon serve key list",
	.options = TAKES(KEYS),
	.run = list_keys,
};

static int delete_key(struct arguments *arguments, struct session *session, struct error *err)
{
	return pass_on_with_name(arguments, "delete", err);
}

const struct subcommand serve_key_delete_command = {
	.name = "serve key delete",
	.usage = "NAME",
	.summary = "Revoke a key at once, and its sandboxes' tokens with it",
	.examples = "cordon serve key delete ada",
	.options = TAKES(KEYS),
	.run = delete_key,
};
