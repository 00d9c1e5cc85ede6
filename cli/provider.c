/* provider create, update, list, get and delete. No value is ever printed. */
#include <errno.h>
#include <string.h>

#include "cli/command.h"
#include "cli/output.h"
#include "runtime/api/providers.h"
#include "runtime/lib/base/record.h"
#include "runtime/lib/base/text.h"

#define PROVIDER_OPTIONS                                                                        \
	(TAKES(NAME) | TAKES(FROM_EXISTING) | TAKES(CREDENTIAL) | TAKES(HOST) | TAKES(HEADER) | \
	 TAKES(URL))

static const struct member members[] = {
	MEMBER(struct provider, TEXT, type),
	MEMBER(struct provider, TEXTS, variables),
	MEMBER(struct provider, TEXTS, hosts),
	MEMBER(struct provider, TEXTS, headers),
	OPTIONAL_MEMBER(struct provider, TEXT, url),
	MEMBER(struct provider, TEXT, name),
	{ 0 },
};

static int take_provider(struct arguments *arguments, const char **ret_name, struct error *err)
{
	*ret_name = option_value(arguments, OPTION_NAME);
	if (!*ret_name && !(*ret_name = arguments_take(arguments)))
		return misuse(err, "name the provider");
	return command_check_end(arguments, err);
}

static void print_list(const char *label, const struct strings *list)
{
	auto_buffer struct buffer words = { 0 };

	text_quote_all(&words, list);
	output_line("%-11s%s", label, list->count > 0 ? buffer_text(&words) : "-");
}

static void print_provider(const struct provider *provider, bool json)
{
	if (json) {
		output_json(record_write(members, provider, NULL));
		return;
	}
	output_line("%-11s%s", "name", provider->name);
	output_line("%-11s%s", "type", provider->type);
	print_list("variables", &provider->variables);
	print_list("hosts", &provider->hosts);
	print_list("headers", &provider->headers);
	if (*provider->url)
		output_line("%-11s%s", "url", provider->url);
}

/* With no `type`, it updates. */
static int store(struct arguments *arguments, struct session *session, const struct provider *type,
		 struct error *err)
{
	const char *credential = option_value(arguments, OPTION_CREDENTIAL), *name;
	const char *equals = credential ? strchr(credential, '=') : NULL;
	auto_arena struct arena arena = { 0 };
	struct provider_change change = {
		.type = type,
		.variable = equals ? arena_copy(&arena, credential, (size_t)(equals - credential)) :
				     credential,
		.value = equals ? equals + 1 : NULL,
		.from_existing = option_value(arguments, OPTION_FROM_EXISTING),
		.url = option_value(arguments, OPTION_URL),
		.hosts = arguments->values[OPTION_HOST],
		.headers = arguments->values[OPTION_HEADER],
	};
	struct provider stored = { 0 };

	if (take_provider(arguments, &name, err) < 0)
		return MISUSED;

	int result = providers_store(session, name, &change, &stored, &arena, err);
	if (stored.name)
		print_provider(&stored, arguments->json);
	return result < 0 && err->code == EINVAL ? MISUSED : result;
}

static int create(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *kind = option_value(arguments, OPTION_TYPE);
	auto_arena struct arena arena = { 0 };
	const struct provider *type = provider_type_find(kind ? kind : "", &arena, err);

	return type ? store(arguments, session, type, err) : MISUSED;
}

const struct subcommand provider_create_command = {
	.name = "provider create",
	.usage = "NAME --type TYPE (--from-existing | --credential KEY[=VALUE])",
	.summary = "Store a secret under a name",
	.details =
		"A sandbox made with --provider NAME sees a placeholder, and the value is put into "
		"its\n"
		"requests to the provider's hosts. Its policy still has to allow those requests.",
	.examples = "cordon provider create gh --type github --from-existing\n"
		    "cordon provider create acme --type generic --credential ACME_KEY --host "
		    "api.acme.example",
	.options = PROVIDER_OPTIONS | TAKES(TYPE),
	.run = create,
};

static int update(struct arguments *arguments, struct session *session, struct error *err)
{
	return store(arguments, session, NULL, err);
}

const struct subcommand provider_update_command = {
	.name = "provider update",
	.usage = "NAME [--from-existing | --credential KEY[=VALUE]]",
	.summary = "Change a stored secret",
	.details = "Running sandboxes use a new value at once. New hosts are for sandboxes made "
		   "from now on.",
	.examples = "cordon provider update gh --from-existing",
	.options = PROVIDER_OPTIONS,
	.run = update,
};

static int get(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct provider provider;
	const char *name;

	if (take_provider(arguments, &name, err) < 0)
		return MISUSED;
	if (providers_get(session, name, &provider, &arena, err) < 0)
		return FAILED;
	print_provider(&provider, arguments->json);
	return 0;
}

const struct subcommand provider_get_command = {
	.name = "provider get",
	.usage = "NAME",
	.summary = "Show a provider, without its value",
	.examples = "cordon provider get gh",
	.options = TAKES(NAME),
	.run = get,
};

static int list(struct arguments *arguments, struct session *session, struct error *err)
{
	json_auto_t *rows = must(json_array());
	auto_arena struct arena arena = { 0 };
	struct providers providers = { 0 };

	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (providers_list(session, &providers, &arena, err) < 0)
		return FAILED;
	for (size_t i = 0; i < providers.count; i++)
		json_array_append_new(rows, record_write(members, &providers.items[i], NULL));
	output_rows("providers", rows, "name type variables hosts", arguments->json);
	return 0;
}

const struct subcommand provider_list_command = {
	.name = "provider list",
	.usage = "[--json]",
	.summary = "List the providers",
	.examples = "cordon provider list",
	.run = list,
};

static int erase(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *name;

	if (take_provider(arguments, &name, err) < 0)
		return MISUSED;
	if (providers_delete(session, name, err) < 0)
		return FAILED;
	if (arguments->json)
		output_json_member("deleted", json_pack("[s]", name));
	return 0;
}

const struct subcommand provider_delete_command = {
	.name = "provider delete",
	.usage = "NAME",
	.summary = "Remove a provider",
	.details = "A sandbox that uses it keeps the value while it runs, and then will not start.",
	.examples = "cordon provider delete gh",
	.options = TAKES(NAME),
	.run = erase,
};
