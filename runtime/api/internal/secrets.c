#include "runtime/api/internal/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/api/internal/secret_source.h"
#include "runtime/host/store/provider.h"
#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/program.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/protocol.h"
#include "runtime/lib/wire/vault.h"

/* What reading a source needs. */
struct source_reader {
	const struct store *store;
	const char *search_path;
};

/* It keeps the user's standard error and terminal, so a password manager can ask for a password. */
static int read_command(const struct source_reader *reader, const char *command,
			struct buffer *value, struct error *err)
{
	static const char script[] = "cd / && export PATH=\"$0\" && exec /bin/sh -c \"$1\" sh";
	const char *argv[] = { "/bin/sh", "-c", script, reader->search_path, command, NULL };
	struct program shell = { command };

	if (program_start(&shell, (char **)argv, environment_all(),
			  (struct program_streams){ -1, STDERR_FILENO }, err) < 0)
		return -1;
	close_fd(&shell.input);
	fd_read_all(shell.output, SECRET_BYTES_MAX, value);

	int code = program_wait(&shell);
	if (code == 0)
		return 0;
	error_set(err, ERR_UNAVAILABLE, "'%s' ended with status %d", command, code);
	if (code == EXIT_NOT_FOUND)
		error_advise(err,
			     "its PATH was '%s', without any folder that the sandbox can write",
			     reader->search_path);
	return -1;
}

int secret_check(struct span value, struct error *err)
{
	for (size_t i = 0; i < value.length; i++)
		if ((unsigned char)value.data[i] < ' ' || value.data[i] == 0x7f)
			return fail(err, ERR_INVALID,
				    "the value has several lines or a control character; a secret "
				    "is one line of text");
	if (value.length == 0 || value.length > SECRET_BYTES_MAX || !utf8_valid(value))
		return fail(err, ERR_INVALID, "the value is empty, over 16 KiB or not UTF-8");
	return 0;
}

bool secret_is_served_by(const struct secret_section *secret, const struct provider *provider)
{
	const char *source = secret->source.items[0].value, *where = strchr(source, ':') + 1;

	if (!secret_is_optional(secret))
		return span_starts(span_of(source), "provider:") &&
		       strcmp(where, provider->name) == 0;
	for (size_t i = 0; i < secret->hosts.count; i++)
		if (secret->hosts.items[i].kind != HOST_EXACT ||
		    !strings_contain(&provider->hosts, secret->hosts.items[i].name))
			return false;
	return strings_contain(&provider->variables, where);
}

/* The source that a secret is read from now. *ret_source stays NULL if auto:NAME finds none. */
static int choose_source(const struct store *store, const struct secret_section *secret,
			 char **ret_source, struct error *err)
{
	const char *source = secret->source.items[0].value, *name = strchr(source, ':') + 1;
	auto_strings struct strings names = { 0 };
	auto_arena struct arena arena = { 0 };
	struct provider provider;

	if (!secret_is_optional(secret))
		*ret_source = xstrdup(source);
	else if (environment_get(name) && *environment_get(name))
		*ret_source = xformat("env:%s", name);
	else if (provider_list(store, &names, err) < 0)
		return -1;
	for (size_t i = 0; i < names.count; i++) {
		if (provider_read(store, names.items[i], &provider, &arena, err) < 0)
			return -1;
		if (!secret_is_served_by(secret, &provider))
			continue;
		if (*ret_source)
			return fail(err, ERR_INVALID,
				    "%s: the providers '%s' and '%s' both have %s; choose one with "
				    "--provider, or export that variable",
				    secret->origin, strchr(*ret_source, ':') + 1, provider.name,
				    name);
		*ret_source = xformat("provider:%s", provider.name);
	}
	return 0;
}

int secrets_list_available(const struct store *store, const struct policy *policy,
			   struct strings *names, struct error *err)
{
	for (size_t i = 0; i < policy->secrets.count; i++) {
		auto_free char *source = NULL;

		if (choose_source(store, &policy->secrets.items[i], &source, err) < 0)
			return -1;
		if (source)
			strings_add(names, policy->secrets.items[i].name);
	}
	return 0;
}

/* Reads env:NAME, file:PATH, command:CMD or provider:NAME. */
static int secret_read(const struct source_reader *reader, const char *source, char **ret_value,
		       struct error *err)
{
	const char *where = source + strcspn(source, ":") + 1, *variable;
	auto_buffer struct buffer value = { 0 };
	auto_arena struct arena arena = { 0 };
	struct provider provider;

	if (span_starts(span_of(source), "env:")) {
		if (!(variable = environment_get(where)))
			return fail(err, ERR_NOT_FOUND,
				    "the variable %s is not set; export it for the command that "
				    "starts the sandbox",
				    where);
		buffer_add_text(&value, variable);
	} else if (span_starts(span_of(source), "file:")) {
		if (file_read(AT_FDCWD, where, SECRET_BYTES_MAX, &value) < 0)
			return fail(err, errno, "cannot read '%s'", where);
	} else if (span_starts(span_of(source), "provider:")) {
		if (provider_read(reader->store, where, &provider, &arena, err) < 0)
			return -1;
		buffer_add_text(&value, provider.value);
	} else if (read_command(reader, where, &value, err) < 0) {
		return -1;
	}
	while (span_ends(buffer_span(&value), "\n") || span_ends(buffer_span(&value), "\r"))
		buffer_truncate(&value, buffer_length(&value) - 1);
	if (secret_check(buffer_span(&value), err) < 0)
		return -1;
	*ret_value = buffer_take_text(&value);
	return 0;
}

static int add_value(const struct source_reader *reader, json_t *values, const char *name,
		     const struct entry *source, struct error *err)
{
	auto_free char *value = NULL;

	if (secret_read(reader, source->value, &value, err) < 0)
		return fail_within(err, "%s: cannot get the secret %s", source->origin, name);
	json_put_text(values, name, value);
	return 0;
}

/* A change from a shell that lacks the variable must not take a key away from a running agent. */
static int add_secret(const struct source_reader *reader, json_t *values,
		      const struct secret_section *secret, const struct strings *held,
		      struct error *err)
{
	struct entry entry = secret->source.items[0];
	auto_free char *source = NULL;

	if (choose_source(reader->store, secret, &source, err) < 0)
		return -1;
	if (!source && held && strings_contain(held, secret->name))
		return fail(err, ERR_NOT_FOUND,
			    "%s: %s is not set, and the running sandbox would lose that secret; "
			    "export it, or stop the sandbox first",
			    entry.origin, strchr(entry.value, ':') + 1);
	entry.value = source;
	return source ? add_value(reader, values, secret->name, &entry, err) : 0;
}

int secrets_put(const struct session *session, const struct policy *policy,
		const struct policy *started, const struct strings *held, struct message *message,
		struct error *err)
{
	auto_free char *search_path = NULL;
	const struct entries *proxy = &policy->proxy.credentials;
	json_auto_t *values = must(json_object());
	auto_strings struct strings names = { 0 };
	const json_t *value;
	const char *name;

	if (secret_sources_check(session, policy, started, &search_path, err) < 0)
		return -1;

	const struct source_reader reader = { &session->store, search_path };
	for (size_t i = 0; i < policy->secrets.count; i++)
		if (add_secret(&reader, values, &policy->secrets.items[i], held, err) < 0)
			return -1;
	json_object_foreach(values, name, value)
		strings_add(&names, name);
	message_put_list(message, names.items);
	if (proxy->count > 0 && add_value(&reader, values, VAULT_PROXY, proxy->items, err) < 0)
		return -1;
	return vault_put(message, VAULT_SECRETS, json_object_size(values) > 0 ? values : NULL, err);
}

int secrets_put_inference(const struct store *store, struct message *message, struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct inference_route route;
	struct provider provider = { 0 };

	if (inference_read(store, &route, &arena, err) < 0 ||
	    (*route.provider && provider_read(store, route.provider, &provider, &arena, err) < 0))
		return fail_advising(err, "or run 'cordon inference delete'");

	json_auto_t *contents = *route.provider ? must(json_object()) : NULL;
	json_put_text(contents, "provider", route.provider);
	json_put_text(contents, "model", route.model);
	json_put_text(contents, "key", provider.value);
	json_put_text(contents, "url", provider.url);
	json_put_text(contents, "style", provider.type);
	return vault_put(message, VAULT_INFERENCE, contents, err);
}
