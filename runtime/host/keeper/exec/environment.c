#include "runtime/host/keeper/exec/environment.h"

#include <inttypes.h>
#include <string.h>

#include "policy/glob.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/wire/layout.h"

static const char *const standard[] = {
	"HOME=" SANDBOX_HOME,
	"LANG=C.UTF-8",
	"PATH=" SANDBOX_PATH,
	/* Chromium's own sandbox needs namespaces, in whichever program it is built into. */
	"CHROME_EXTRA_FLAGS=--no-sandbox",
	"ELECTRON_DISABLE_SANDBOX=1",
	"QTWEBENGINE_DISABLE_SANDBOX=1",
};

/* What is installed "globally" goes into the home. An image has a root of its own to write to. */
static const char *const without_image[] = { "NPM_CONFIG_GLOBALCONFIG=/etc/npmrc",
					     "PNPM_HOME=" SANDBOX_HOME "/.local/bin" };

/* For tools that carry their own roots and would not look at the system's */
static const struct {
	const char *variable, *file;
} trusting[] = {
	{ "SSL_CERT_FILE", TRUST_BUNDLE },
	{ "CURL_CA_BUNDLE", TRUST_BUNDLE },
	{ "REQUESTS_CA_BUNDLE", TRUST_BUNDLE },
	{ "PIP_CERT", TRUST_BUNDLE },
	{ "GIT_SSL_CAINFO", TRUST_BUNDLE },
	{ "CARGO_HTTP_CAINFO", TRUST_BUNDLE },
	{ "AWS_CA_BUNDLE", TRUST_BUNDLE },
	{ "NIX_SSL_CERT_FILE", TRUST_BUNDLE },
	{ "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", TRUST_BUNDLE },
	{ "NODE_EXTRA_CA_CERTS", TRUST_CA },
	{ "DENO_CERT", TRUST_CA },
};

static const char *const proxied[] = {
	"http_proxy=" SANDBOX_PROXY,
	"https_proxy=" SANDBOX_PROXY,
	"no_proxy=localhost,127.0.0.1,::1",
	"HTTP_PROXY=" SANDBOX_PROXY,
	"HTTPS_PROXY=" SANDBOX_PROXY,
	"NO_PROXY=localhost,127.0.0.1,::1",
	"NODE_USE_ENV_PROXY=1",
};

static struct span name_of(const char *variable)
{
	return (struct span){ variable, strcspn(variable, "=") };
}

/* `seen` is used as a set, which keeps a long list from taking quadratic time. */
static void add_unless_set(struct strings *environment, json_t *seen, const char *variable)
{
	auto_free char *name = span_dup(name_of(variable));

	if (!json_object_get(seen, name)) {
		json_object_set_new_nocheck(seen, name, json_null());
		strings_add(environment, variable);
	}
}

static bool is_passed(const struct policy *policy, struct span name)
{
	for (size_t i = 0; i < policy->pass.count; i++)
		if (glob_matches(span_of(policy->pass.items[i].value), name, 0))
			return true;
	return span_is(name, "TERM");
}

static bool is_granted(const struct entries *grants, const char *folder)
{
	for (size_t i = 0; i < grants->count; i++)
		if (!grants->items[i].inside && (path_within(folder, grants->items[i].value) ||
						 path_within(folder, grants->items[i].resolved)))
			return true;
	return false;
}

static bool is_standard_folder(struct span folder)
{
	for (struct span rest = span_of(SANDBOX_PATH), item; span_next(&rest, ":", &item);)
		if (span_same(item, folder))
			return true;
	return false;
}

static void add_tool_folders(struct buffer *path, const struct policy *policy)
{
	for (size_t i = 0; i < policy->tool_folders.count; i++)
		buffer_printf(path, "%s:", policy->tool_folders.items[i].value);
}

/* An image's login shell sets PATH anew, and then finds the tools in the second variable. */
static void add_tools_to_image(struct strings *own, const struct keeper *keeper)
{
	const struct strings *variables = &keeper->image.environment;
	auto_buffer struct buffer tools = { 0 };
	const char *path = SANDBOX_PATH;

	for (size_t i = 0; i < variables->count; i++)
		if (span_starts(span_of(variables->items[i]), "PATH="))
			path = variables->items[i] + strlen("PATH=");
	add_tool_folders(&tools, keeper->policy);
	strings_adopt(own, xformat("PATH=%s%s", buffer_text(&tools), path));
	strings_adopt(own, xformat(TOOLS_VARIABLE "=%s", buffer_text(&tools)));
}

/* The folders of the caller's PATH that the sandbox can see come first, so granted tools run. */
static char *search_path(const struct policy *policy, const struct strings *caller)
{
	struct buffer path = { 0 };

	buffer_add_text(&path, "PATH=" SANDBOX_HOME "/.local/bin:");
	add_tool_folders(&path, policy);
	for (size_t i = 0; i < caller->count; i++) {
		if (!span_is(name_of(caller->items[i]), "PATH"))
			continue;
		for (struct span rest = span_after(span_of(caller->items[i]), strlen("PATH=")),
				 item;
		     span_next(&rest, ":", &item);) {
			auto_free char *folder = span_dup(item);

			if (is_granted(&policy->read, folder) ||
			    is_granted(&policy->write, folder) || path_within(folder, "/opt") ||
			    path_within(folder, "/nix") ||
			    (path_within(folder, "/usr") && !is_standard_folder(item)))
				buffer_printf(&path, "%s:", folder);
		}
	}
	buffer_add_text(&path, SANDBOX_PATH ":" SANDBOX_HOME "/.cargo/bin:" SANDBOX_HOME "/go/bin");
	return buffer_take_text(&path);
}

static void add_placeholders(struct strings *environment, json_t *seen, const struct keeper *keeper)
{
	for (size_t i = 0; i < keeper->rules->secrets.count; i++) {
		const struct secret_section *secret = &keeper->rules->secrets.items[i];
		auto_free char *variable = xformat("%s=%s", secret->name, secret->placeholder);

		if (!secret_is_optional(secret) || strings_contain(&keeper->secrets, secret->name))
			add_unless_set(environment, seen, variable);
	}
}

/* git reads no token from a variable, so it is given a helper that does. */
static void add_git_helpers(struct strings *environment, json_t *seen, const struct policy *rules)
{
	static const char *const tokens[][2] = { { "GITHUB_TOKEN", "github.com" },
						 { "GH_TOKEN", "github.com" },
						 { "GITLAB_TOKEN", "gitlab.com" } };
	auto_strings struct strings settings = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < rules->secrets.count * COUNT(tokens); i++) {
		const char *name = rules->secrets.items[i / COUNT(tokens)].name,
			   *const *token = tokens[i % COUNT(tokens)];

		if (strcmp(name, token[0]) != 0)
			continue;
		strings_adopt(&settings, xformat("GIT_CONFIG_KEY_%zu=credential.https://%s.helper",
						 count, token[1]));
		strings_adopt(&settings, xformat("GIT_CONFIG_VALUE_%zu=!f() { echo "
						 "username=oauth2; echo password=$%s; }; f",
						 count++, name));
	}
	if (count > 0)
		strings_adopt(&settings, xformat("GIT_CONFIG_COUNT=%zu", count));
	for (size_t i = 0; i < settings.count; i++)
		add_unless_set(environment, seen, settings.items[i]);
}

static bool is_source(const struct entries *source, struct span name)
{
	struct span text = span_of(source->count > 0 ? source->items[0].value : "");

	return (span_starts(text, "env:") || span_starts(text, "auto:")) &&
	       span_same(span_after(text, span_until(text, ":") + 1), name);
}

static bool holds_secret(const struct policy *rules, struct span name)
{
	for (size_t i = 0; i < rules->secrets.count; i++)
		if (is_source(&rules->secrets.items[i].source, name))
			return true;
	return is_source(&rules->proxy.credentials, name);
}

/* Of two with the same name, the later wins. */
static void add_all(struct strings *environment, json_t *seen, const struct strings *variables)
{
	for (size_t i = variables->count; i-- > 0;)
		add_unless_set(environment, seen, variables->items[i]);
}

/* For the runtimes that believe only a real cgroup. Others read memory.max; see rootfs.c. */
static void add_memory_limit(struct strings *own, uint64_t bytes)
{
	strings_adopt(own, xformat("JAVA_TOOL_OPTIONS=-Xmx%" PRIu64 "k", bytes / 2 / 1024));
	strings_adopt(own, xformat("GOMEMLIMIT=%" PRIu64, bytes / 4 * 3));
	strings_adopt(own, xformat("DOTNET_GCHeapHardLimit=%" PRIx64, bytes / 4 * 3));
}

static void add_own(struct strings *environment, json_t *seen, const struct keeper *keeper,
		    const struct strings *caller)
{
	bool is_of_e2b = keeper->policy->user.value == USER_OF_E2B;
	const char *user = keeper_gives_root(keeper) ? "root" : is_of_e2b ? E2B_USER : SANDBOX_USER;
	auto_strings struct strings own = { 0 };

	if (keeper->policy->limits.memory)
		add_memory_limit(&own, keeper->policy->limits.memory);

	for (size_t i = 0; i < COUNT(trusting); i++)
		strings_adopt(&own, xformat("%s=%s/%s", trusting[i].variable,
					    *keeper->record.image ? IMAGE_TRUST : SANDBOX_TRUST,
					    trusting[i].file));
	if (is_of_e2b)
		strings_add(&own, "HOME=" E2B_HOME);
	strings_adopt(&own, xformat("USER=%s", user));
	strings_adopt(&own, xformat("LOGNAME=%s", user));
	strings_adopt(&own, xformat("CORDON_SANDBOX=%s", keeper->sandbox.name));
	if (!*keeper->record.image)
		strings_adopt(&own, search_path(keeper->policy, caller));
	else if (keeper->policy->tool_folders.count > 0)
		add_tools_to_image(&own, keeper);
	entries_values(&keeper->policy->tool_variables, &own);
	for (size_t i = 0; i < COUNT(without_image) && !*keeper->record.image; i++)
		strings_add(&own, without_image[i]);
	for (size_t i = 0; i < own.count; i++)
		add_unless_set(environment, seen, own.items[i]);
	add_all(environment, seen, &keeper->image.environment);
	for (size_t i = 0; i < COUNT(standard); i++)
		add_unless_set(environment, seen, standard[i]);
}

void environment_build(struct strings *environment, const struct keeper *keeper,
		       const struct strings *caller, const struct strings *variables)
{
	const struct policy *policy = keeper->policy;
	json_auto_t *seen = must(json_object());

	add_all(environment, seen, variables);
	add_all(environment, seen, &keeper->record.variables);
	add_placeholders(environment, seen, keeper);
	for (size_t i = policy->set.count; i-- > 0;)
		add_unless_set(environment, seen, policy->set.items[i].value);
	for (size_t i = 0; !keeper->brokers && i < COUNT(proxied); i++)
		add_unless_set(environment, seen, proxied[i]);
	for (size_t i = 0; i < caller->count; i++)
		if (is_passed(policy, name_of(caller->items[i])) &&
		    !holds_secret(keeper->rules, name_of(caller->items[i])))
			add_unless_set(environment, seen, caller->items[i]);
	add_git_helpers(environment, seen, keeper->rules);
	add_own(environment, seen, keeper, caller);
}
