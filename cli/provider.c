/* provider create, update, list, get and delete. No value is ever printed. */
#include <string.h>

#include "cli/command.h"
#include "cli/output.h"
#include "policy/schema.h"
#include "policy/values.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/secrets.h"
#include "runtime/api/live.h"
#include "runtime/host/store/provider.h"

#define PROVIDER_OPTIONS                                                                        \
	(TAKES(NAME) | TAKES(FROM_EXISTING) | TAKES(CREDENTIAL) | TAKES(HOST) | TAKES(HEADER) | \
	 TAKES(URL))

static int take_provider(struct arguments *arguments, struct session *session,
			 const char **ret_name, struct error *err)
{
	*ret_name = option_value(arguments, OPTION_NAME);
	if (!*ret_name && !(*ret_name = arguments_take(arguments)))
		return misuse(err, "name the provider");
	return command_check_end(arguments, err) < 0 ? MISUSED : session_open_store(session, err);
}

static void put_words(json_t *provider, const char *key, const char *words)
{
	json_t *list = must(json_array());

	for (struct span rest = span_of(words), word; span_next(&rest, " ", &word);)
		json_array_append_new(list, json_from_span(word));
	json_object_set_new(provider, key, list);
}

static const char *existing_value(const json_t *provider)
{
	const json_t *variable;
	size_t index;

	json_array_foreach(json_object_get(provider, "variables"), index, variable)
		if (getenv(json_string_value(variable)))
			return getenv(json_string_value(variable));
	return NULL;
}

static int read_value(const struct arguments *arguments, json_t *provider, struct error *err)
{
	const char *credential = option_value(arguments, OPTION_CREDENTIAL), *value;
	auto_free char *variable =
		credential ? span_dup(span_first(span_of(credential), strcspn(credential, "="))) :
			     NULL;

	if (!credential && !option_value(arguments, OPTION_FROM_EXISTING))
		return *json_text(provider, "value") ?
			       0 :
			       misuse(err, "give --from-existing, or --credential VARIABLE");
	if (!credential && json_array_size(json_object_get(provider, "variables")) == 0)
		return fail(err, 0, "this type has no usual variable; give --credential VARIABLE");
	if (credential) {
		auto_free char *assignment = xformat("%s=", variable);

		value = strchr(credential, '=') ? strchr(credential, '=') + 1 : getenv(variable);
		if (!is_assignment(span_of(assignment)) || !value)
			return misuse(err, "--credential takes the name of a variable that is set, "
					   "or NAME=VALUE");
		if (strcmp(json_text(provider, "type"), "generic") == 0)
			put_words(provider, "variables", variable);
	} else if (!(value = existing_value(provider))) {
		auto_free char *names = output_command_line(json_object_get(provider, "variables"));

		return fail(
			err, 0,
			"no variable of this type is set (%s); export one, or give --credential",
			names);
	}
	if (secret_check(span_of(value), err) < 0)
		return FAILED;
	json_put_text(provider, "value", value);
	return 0;
}

static int read_places(const struct arguments *arguments, json_t *provider, struct error *err)
{
	const struct strings *hosts = &arguments->values[OPTION_HOST],
			     *headers = &arguments->values[OPTION_HEADER];
	const char *address = option_value(arguments, OPTION_URL);
	struct url url;

	if (address &&
	    (!url_parse(span_of(address), &url) || !(url.secure || host_is_loopback(&url.host))))
		return misuse(err,
			      "--url '%s' is not https://, or http:// on this machine's loopback",
			      address);
	if (address) {
		json_put_text(provider, "url", address);
		put_words(provider, "hosts", url.host.text);
	}
	for (size_t i = 0; i < hosts->count; i++)
		if (schema_check(schema_find_key("secret", "host", err), hosts->items[i], err) < 0)
			return MISUSED;
	if (hosts->count > 0)
		json_object_set_new(provider, "hosts", json_from_strings(hosts));
	if (headers->count > 0)
		json_object_set_new(provider, "headers", json_from_strings(headers));
	if (json_array_size(json_object_get(provider, "hosts")) == 0)
		return misuse(err, "a generic provider needs --host: the only place where its "
				   "value may be sent");
	return 0;
}

static void print_provider(const char *name, json_t *provider, bool json)
{
	static const char *const lists[] = { "variables", "hosts", "headers" };

	json_object_del(provider, "value");
	json_put_text(provider, "name", name);
	if (json) {
		output_json(json_incref(provider));
		return;
	}
	output_line("%-11s%s", "name", name);
	output_line("%-11s%s", "type", json_text(provider, "type"));
	for (size_t i = 0; i < COUNT(lists); i++) {
		auto_free char *words = output_command_line(json_object_get(provider, lists[i]));

		output_line("%-11s%s", lists[i], *words ? words : "-");
	}
	if (*json_text(provider, "url"))
		output_line("%-11s%s", "url", json_text(provider, "url"));
}

static int store_provider(const struct arguments *arguments, struct session *session,
			  const char *name, json_t *provider, struct error *err)
{
	int result = read_value(arguments, provider, err);

	if (result == 0)
		result = read_places(arguments, provider, err);
	if (result < 0)
		return result;
	if (provider_write(&session->store, name, provider, err) < 0)
		return FAILED;
	print_provider(name, provider, arguments->json);
	return 0;
}

static int create(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *kind = option_value(arguments, OPTION_TYPE), *name;
	const struct provider_type *type = provider_type_find(kind ? kind : "", err);
	json_auto_t *provider = must(json_object()), *existing = NULL;
	int result = type ? take_provider(arguments, session, &name, err) : MISUSED;

	if (result < 0)
		return result;
	if (provider_read(&session->store, name, &existing, err) == 0)
		return fail(err, 0,
			    "the provider '%s' already exists; use 'cordon provider update'", name);
	json_put_text(provider, "type", type->name);
	put_words(provider, "variables", type->variables);
	put_words(provider, "hosts", type->hosts);
	put_words(provider, "headers", type->headers);
	json_put_text(provider, "url", type->url);
	return store_provider(arguments, session, name, provider, err);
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
	json_auto_t *provider = NULL;
	const char *name;
	int result = take_provider(arguments, session, &name, err);

	if (result == 0)
		result = provider_read(&session->store, name, &provider, err);
	if (result == 0)
		result = store_provider(arguments, session, name, provider, err);
	return result < 0 ? result : live_refresh(session, name, err);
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
	json_auto_t *provider = NULL;
	const char *name;
	int result = take_provider(arguments, session, &name, err);

	if (result == 0 && (result = provider_read(&session->store, name, &provider, err)) == 0)
		print_provider(name, provider, arguments->json);
	return result;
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
	auto_strings struct strings names = { 0 };
	json_auto_t *providers = must(json_array());

	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (session_open_store(session, err) < 0)
		return FAILED;
	provider_list(&session->store, &names);
	for (size_t i = 0; i < names.count; i++) {
		json_t *provider;

		if (provider_read(&session->store, names.items[i], &provider, err) < 0)
			return FAILED;
		json_object_del(provider, "value");
		json_put_text(provider, "name", names.items[i]);
		json_array_append_new(providers, provider);
	}
	output_rows("providers", providers, "name type variables hosts", arguments->json);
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
	json_auto_t *route = NULL;
	const char *name;
	int result = take_provider(arguments, session, &name, err);

	if (result < 0 || (result = inference_read(&session->store, &route, err)) < 0)
		return result;
	if (strcmp(json_text(route, "provider"), name) == 0)
		return fail(err, 0, "inference uses '%s'; run 'cordon inference delete' first",
			    name);
	if (provider_remove(&session->store, name, err) < 0)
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
