#include "runtime/api/providers.h"

#include <errno.h>

#include "policy/document.h"
#include "policy/table.h"
#include "policy/values.h"
#include "runtime/api/internal/running.h"
#include "runtime/api/internal/secrets.h"
#include "runtime/host/store/provider.h"
#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/text.h"

#define malformed(err, ...) (error_set(err, ERR_INVALID, __VA_ARGS__), (err)->code = EINVAL, -1)

static struct strings words_of(struct arena *arena, const json_t *section, const char *key)
{
	struct strings list = { 0 };
	const char *word;

	table_foreach_word(section, key, word)
		*list_append(arena, &list) = arena_copy_text(arena, word);
	return list;
}

const struct provider *provider_type_find(const char *name, struct arena *arena, struct error *err)
{
	json_auto_t *types = table_read("providers");
	auto_buffer struct buffer known = { 0 };
	auto_free char *wanted = xstrdup(name);
	const char *heading;
	const json_t *row;

	text_lower(wanted);
	json_object_foreach(types, heading, row) {
		buffer_printf(&known, " %s", heading);
		if (strcmp(heading, wanted) != 0 && !table_has_word(row, "aliases", wanted))
			continue;

		struct provider *type = arena_alloc(arena, sizeof(*type));
		struct strings url = words_of(arena, row, "url");
		*type = (struct provider){ NULL,
					   arena_copy_text(arena, heading),
					   words_of(arena, row, "variables"),
					   words_of(arena, row, "hosts"),
					   words_of(arena, row, "headers"),
					   url.count > 0 ? url.items[0] : NULL,
					   "" };
		return type;
	}
	error_set(err, ERR_INVALID, "'%s' is not a type of provider; use one of:%s", name,
		  buffer_text(&known));
	return NULL;
}

static struct strings split_words(struct arena *arena, const char *words)
{
	struct strings list = { 0 };

	for (struct span rest = span_of(words), word; span_next(&rest, " ", &word);)
		*list_append(arena, &list) = arena_copy(arena, word.data, word.length);
	return list;
}

static int change_value(struct provider *provider, const struct provider_change *change,
			struct arena *arena, struct error *err)
{
	const char *value = change->value;
	auto_buffer struct buffer text = { 0 };

	if (change->variable) {
		buffer_printf(&text, "%s=", change->variable);
		value = value ? value : environment_get(change->variable);
		if (!is_assignment(buffer_span(&text)) || !value)
			return malformed(err, "--credential takes the name of a variable that is "
					      "set, or NAME=VALUE");
		if (strcmp(provider->type, "generic") == 0)
			provider->variables = split_words(arena, change->variable);
	} else if (!change->from_existing) {
		return *provider->value ?
			       0 :
			       malformed(err, "give --from-existing, or --credential VARIABLE");
	} else if (provider->variables.count == 0) {
		return fail(err, ERR_INVALID,
			    "this type has no usual variable; give --credential VARIABLE");
	}
	for (size_t i = 0; !value && i < provider->variables.count; i++)
		value = environment_get(provider->variables.items[i]);
	if (!value) {
		text_quote_all(&text, &provider->variables);
		return fail(
			err, ERR_NOT_FOUND,
			"no variable of this type is set (%s); export one, or give --credential",
			buffer_text(&text));
	}
	provider->value = value;
	return secret_check(span_of(value), err);
}

static int change_places(struct provider *provider, const struct provider_change *change,
			 struct arena *arena, struct error *err)
{
	struct url url;

	if (change->url) {
		if (!url_parse(span_of(change->url), &url) ||
		    !(url.secure || host_is_loopback(&url.host)))
			return malformed(
				err,
				"--url '%s' is not https://, or http:// on this machine's loopback",
				change->url);
		provider->url = change->url;
		provider->hosts = split_words(arena, url.host.text);
	}
	for (size_t i = 0; i < change->hosts.count; i++)
		if (schema_check(schema_find_key("secret", "host", err), change->hosts.items[i],
				 err) < 0) {
			err->code = EINVAL;
			return -1;
		}
	if (change->hosts.count > 0)
		provider->hosts = change->hosts;
	if (change->headers.count > 0)
		provider->headers = change->headers;
	if (provider->hosts.count == 0)
		return malformed(err, "a generic provider needs --host: the only place where its "
				      "value may be sent");
	return 0;
}

int providers_store(struct session *session, const char *name, const struct provider_change *change,
		    struct provider *stored, struct arena *arena, struct error *err)
{
	const struct provider *type = change->type;
	struct provider provider;

	if (session_open_store(session, err) < 0)
		return -1;

	bool exists = provider_read(&session->store, name, &provider, arena, err) == 0;
	if (!exists && (!type || is_shortage(err->code)))
		return -1;
	if (exists && type)
		return fail(err, ERR_EXISTS,
			    "the provider '%s' already exists; use 'cordon provider update'", name);
	if (type)
		provider = *type;
	provider.name = name;
	if (change_value(&provider, change, arena, err) < 0 ||
	    change_places(&provider, change, arena, err) < 0 ||
	    provider_write(&session->store, &provider, err) < 0 ||
	    providers_get(session, name, stored, arena, err) < 0)
		return -1;
	return exists ? running_refresh_secrets(session, name, err) : 0;
}

int providers_get(struct session *session, const char *name, struct provider *provider,
		  struct arena *arena, struct error *err)
{
	if (session_open_store(session, err) < 0 ||
	    provider_read(&session->store, name, provider, arena, err) < 0)
		return -1;
	provider->value = NULL;
	return 0;
}

int providers_list(struct session *session, struct providers *providers, struct arena *arena,
		   struct error *err)
{
	auto_strings struct strings names = { 0 };

	if (session_open_store(session, err) < 0 || provider_list(&session->store, &names, err) < 0)
		return -1;
	for (size_t i = 0; i < names.count; i++)
		if (providers_get(session, names.items[i], list_append(arena, providers), arena,
				  err) < 0)
			return -1;
	return 0;
}

int providers_delete(struct session *session, const char *name, struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct inference_route route;

	if (session_open_store(session, err) < 0 ||
	    inference_read(&session->store, &route, &arena, err) < 0)
		return -1;
	if (strcmp(route.provider, name) == 0)
		return fail(err, ERR_EXISTS,
			    "inference uses '%s'; run 'cordon inference delete' first", name);
	return provider_remove(&session->store, name, err);
}

static int add_secrets(json_t *document, const struct provider *provider, struct error *err)
{
	auto_free char *source = xformat("provider:%s", provider->name);

	for (size_t i = 0; i < provider->variables.count; i++) {
		auto_free char *heading = xformat("secret %s", provider->variables.items[i]);

		if (document_find(document, heading))
			return fail(err, ERR_INVALID, "two of the providers are for %s; give one",
				    provider->variables.items[i]);

		json_t *section = document_section(document, heading, source);
		section_add(section, "from", span_of(source), source);
		for (size_t j = 0; j < provider->hosts.count; j++)
			section_add(section, "host", span_of(provider->hosts.items[j]), source);
		for (size_t j = 0; j < provider->headers.count; j++)
			section_add(section, "header", span_of(provider->headers.items[j]), source);
	}
	return 0;
}

int providers_attach(struct session *session, const struct strings *names, struct policy **policy,
		     struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct provider provider;

	if (names->count == 0)
		return 0;

	json_auto_t *document = must(json_deep_copy((*policy)->document)), *added = document_new();
	for (size_t i = 0; i < names->count; i++)
		if (providers_get(session, names->items[i], &provider, &arena, err) < 0 ||
		    add_secrets(added, &provider, err) < 0)
			return -1;
	document_merge(document, added);
	policy_free(policy);
	return policy_from_stored(document, policy, err);
}
