#include "policy/policy.h"

#include <inttypes.h>
#include <string.h>

#include "policy/document.h"
#include "policy/rule_index.h"
#include "policy/values.h"
#include "runtime/lib/base/path.h"

enum {
	EXEC_TIMEOUT_DEFAULT_MS = 30 * 60 * 1000,
	ASK_TIMEOUT_DEFAULT_MS = 2 * 60 * 1000,
	IDLE_TIMEOUT_DEFAULT_MS = 10 * 60 * 1000,
};

struct compiling {
	struct arena *arena;
	char *target; /* the policy, or a named section of it */
};

static int compile_entry(void *context, const struct key *key, json_t *entry, struct error *err)
{
	const struct compiling *compiling = context;
	struct parsing parsing = {
		.arena = compiling->arena,
		.key = key,
		.entry = { json_text(entry, "value"), json_text(entry, "resolved"),
			   json_text(entry, "origin") },
		.field = compiling->target + key->offset,
		.stored = entry,
	};

	return key->parse(&parsing, err);
}

static int finish_calls(struct arena *arena, struct egress_section *section, struct error *err)
{
	if (section->allow_calls.count == 0)
		return fail(err, ERR_INVALID,
			    "[%s] allows no call; add one, like 'allow_call = %s'",
			    section->heading,
			    section->protocol.value == PROTOCOL_GRAPHQL ? "query" : "tools/list");
	if (section->websocket.value)
		return fail(err, ERR_INVALID,
			    "[%s] has rules on calls, which cannot see into a WebSocket; remove "
			    "'websocket'",
			    section->heading);
	if (section->access.origin || section->allow.count > 0)
		return 0;

	struct rule *anywhere = list_append(arena, &section->allow);
	anywhere->origin = section->origin;
	return rule_parse(arena,
			  section->protocol.value == PROTOCOL_MCP ? "GET,POST,DELETE /**" :
								    "GET,POST /**",
			  anywhere, err);
}

static int finish_egress(struct arena *arena, struct egress_section *section, struct error *err)
{
	if (section->ports.count == 0) {
		*list_append(arena, &section->ports) = (struct port_range){ 80, 80 };
		*list_append(arena, &section->ports) = (struct port_range){ 443, 443 };
	}
	if (section->hosts.count == 0)
		return fail(err, ERR_INVALID,
			    "[%s] names no host; add one, like 'host = api.example.com'",
			    section->heading);
	if (section->protocol.value > PROTOCOL_TCP)
		return finish_calls(arena, section, err);
	if (section->allow_calls.count + section->deny_calls.count > 0)
		return fail(err, ERR_INVALID,
			    "[%s] has rules on calls; add 'protocol = graphql', mcp or json-rpc",
			    section->heading);

	bool allows = section->access.origin || section->allow.count > 0;
	if (section->protocol.value == PROTOCOL_TCP &&
	    (allows || section->deny.count > 0 || section->websocket.origin))
		return fail(err, ERR_INVALID,
			    "[%s] is tcp, which is not inspected; remove its access, allow, deny "
			    "and websocket, or its 'protocol'",
			    section->heading);
	if (section->protocol.value == PROTOCOL_HTTP && !allows)
		return fail(err, ERR_INVALID,
			    "[%s] allows nothing; add 'access = read-only', or a rule like "
			    "'allow = GET /api/**'",
			    section->heading);
	return 0;
}

/* The star of a shape becomes letters and digits alone, since the client may check that too. */
static char *placeholder_of(const struct secret_section *secret)
{
	struct span before, after;

	if (secret->shape.count == 0)
		return xformat("cordon-secret-%s-placeholder", secret->name);

	auto_free char *name = xstrdup(secret->name);
	for (char *c = name; (c = strchr(c, '_'));)
		*c = '0';
	span_split(span_of(secret->shape.items[0].value), '*', &before, &after);
	return xformat("%.*sCordonSecret%sPlaceholder%.*s", SPAN_ARGS(before), name,
		       SPAN_ARGS(after));
}

static int finish_secret(struct arena *arena, struct secret_section *secret, struct error *err)
{
	auto_free char *assignment = xformat("%s=", secret->name);
	auto_free char *placeholder = placeholder_of(secret);

	secret->placeholder = arena_copy_text(arena, placeholder);
	if (strchr(secret->name, '=') || !is_assignment(span_of(assignment)))
		return fail(
			err, ERR_INVALID,
			"[secret %s] is not named as a variable; write it like [secret API_TOKEN]",
			secret->name);
	if (secret->source.count == 0)
		return fail(err, ERR_INVALID, "[secret %s] has no source; add 'from = env:%s'",
			    secret->name, secret->name);
	if (secret->hosts.count == 0)
		return fail(
			err, ERR_INVALID,
			"[secret %s] is bound to no host; add one, like 'host = api.example.com'",
			secret->name);
	return 0;
}

static void compile_section(struct policy *policy, const char *heading, json_t *source,
			    struct strings *problems)
{
	const char *origin = json_text(source, "origin");
	struct arena *arena = &policy->arena;
	struct error err;
	int finished = 0;

	if (span_starts(span_of(heading), "egress ")) {
		struct egress_section *egress = list_append(arena, &policy->egress);

		*egress = (struct egress_section){ heading, origin };
		section_visit(heading, source, compile_entry,
			      &(struct compiling){ arena, (char *)egress }, problems);
		finished = finish_egress(arena, egress, &err);
	} else if (span_starts(span_of(heading), "secret ")) {
		struct secret_section *secret = list_append(arena, &policy->secrets);

		*secret = (struct secret_section){ heading + strlen("secret "), origin };
		section_visit(heading, source, compile_entry,
			      &(struct compiling){ arena, (char *)secret }, problems);
		finished = finish_secret(arena, secret, &err);
	} else if (span_starts(span_of(heading), "file ")) {
		struct file_section *file = list_append(arena, &policy->files);

		*file = (struct file_section){ heading + strlen("file "), origin };
		section_visit(heading, source, compile_entry,
			      &(struct compiling){ arena, (char *)file }, problems);
		finished = check_home_path(file->path, &err);
	} else if (strcmp(heading, "egress") == 0 || strcmp(heading, "secret") == 0 ||
		   strcmp(heading, "file") == 0) {
		finished = fail(&err, ERR_INVALID, "[%s] has no name; write [%s NAME]", heading,
				heading);
	} else {
		section_visit(heading, source, compile_entry,
			      &(struct compiling){ arena, (char *)policy }, problems);
	}
	/* A line that was refused may be the very one that the section would be said to lack. */
	if (finished < 0 && !json_object_get(source, "faulty"))
		problem_add(problems, origin, &err);
}

/* Without the broker nobody knows which program connects, and only proxied HTTP arrives. */
static void check_without_broker(const struct policy *policy, struct strings *problems)
{
	struct error err;

	for (size_t i = 0; (policy->waivers.value & WAIVE_BROKER) && i < policy->egress.count;
	     i++) {
		const struct egress_section *section = &policy->egress.items[i];

		if (section->protocol.value == PROTOCOL_TCP || section->binaries.count > 0) {
			error_set(&err, ERR_INVALID,
				  "[%s] has a tcp or binary rule, which needs the broker; remove "
				  "that, or 'waive = broker'",
				  section->heading);
			problem_add(problems, section->origin, &err);
		}
	}
}

static void check_secrets_of_files(const struct policy *policy, struct strings *problems)
{
	struct error err;

	for (size_t i = 0; i < policy->files.count; i++) {
		const struct entries *with = &policy->files.items[i].secret;
		auto_free char *heading =
			with->count ? xformat("secret %s", with->items[0].value) : NULL;

		if (heading && !document_find(policy->document, heading)) {
			error_set(&err, ERR_INVALID, "there is no [%s]; add it, or remove 'with'",
				  heading);
			problem_add(problems, with->items[0].origin, &err);
		}
	}
}

static void check_audit(const struct policy *policy, struct strings *problems)
{
	const struct entry *to = policy->audit.to.count > 0 ? policy->audit.to.items : NULL;
	const struct entry *grant =
		to && *to->resolved == '/' ? entries_covering(&policy->write, to->resolved) : NULL;
	struct error err;

	if (!to && policy->audit.capture.value != CAPTURE_NOTHING) {
		error_set(&err, ERR_INVALID,
			  "what is captured never goes into the journal; add 'to = FILE' under "
			  "[audit]");
		problem_add(problems, policy->audit.capture.origin, &err);
	}
	if (grant && !entries_covering(&policy->hide, to->resolved)) {
		error_set(&err, ERR_DENIED,
			  "the sandbox could rewrite '%s', by %s; move it out of reach, or hide "
			  "its folder",
			  to->resolved, grant->origin);
		problem_add(problems, to->origin, &err);
	}
}

bool policy_means_the_host(const char *name)
{
	return strcmp(name, HOST_OF_SANDBOX) == 0 || strcmp(name, "host.openshell.internal") == 0 ||
	       strcmp(name, "host.docker.internal") == 0;
}

/* Those names lead to the host's loopback, in a section that lists nothing else. */
static bool names_only_the_host(const struct egress_section *section)
{
	for (size_t i = 0; i < section->hosts.count; i++)
		if (section->hosts.items[i].kind != HOST_EXACT ||
		    !policy_means_the_host(section->hosts.items[i].name))
			return false;
	return true;
}

static void prepare_rules(struct policy *policy, struct rules *rules)
{
	for (size_t i = 0; i < rules->count; i++)
		policy->has_escapes |= strchr(rules->items[i].pattern.path, '%') != NULL;
	rule_index_build(&policy->arena, rules);
}

/* Once the whole policy is known to be sound */
static void complete_section(struct policy *policy, struct egress_section *section)
{
	const struct ranges *shared = &policy->anywhere.private_ranges;

	if (names_only_the_host(section) &&
	    section->addresses.count + section->private_ranges.count == 0) {
		address_parse(span_of("127.0.0.1"),
			      list_append(&policy->arena, &section->addresses));
		address_parse(span_of("::1"), list_append(&policy->arena, &section->addresses));
	}
	section->blocking = &policy->blocking;
	section->has_own_ranges = section->private_ranges.count > 0;
	for (size_t i = 0; i < shared->count; i++)
		*list_append(&policy->arena, &section->private_ranges) = shared->items[i];
	prepare_rules(policy, &section->allow);
	prepare_rules(policy, &section->deny);
}

struct policy *policy_compile(json_t *document, struct strings *problems)
{
	auto_policy struct policy *policy = xcalloc(1, sizeof(*policy));
	const char *heading;
	json_t *section;

	policy->document = json_incref(document);
	policy->anywhere.heading = "network";
	policy->exec_timeout_ms = EXEC_TIMEOUT_DEFAULT_MS;
	policy->audit.keep = JOURNAL_KEEP_DEFAULT;
	policy->ask_timeout_ms = ASK_TIMEOUT_DEFAULT_MS;
	policy->idle_timeout_ms = IDLE_TIMEOUT_DEFAULT_MS;
	policy->fake_ip_range =
		(struct range){ address_from_v4(0xc6120000), 96 + 15 }; /* 198.18/15 */
	json_object_foreach(document_sections(document), heading, section)
		compile_section(policy, heading, section, problems);
	policy->anywhere.blocking = &policy->blocking;
	for (size_t i = 0; i < policy->blocking.blocked.count; i++) {
		const struct host_pattern *pattern = &policy->blocking.blocked.items[i];

		policy->blocking.blocks_all |= pattern->kind == HOST_RANGE &&
					       pattern->range.prefix == 96 &&
					       address_is_v4(pattern->range.first);
	}
	check_without_broker(policy, problems);
	check_secrets_of_files(policy, problems);
	check_audit(policy, problems);
	for (size_t i = 0; i < policy->egress.count && problems->count == 0; i++)
		complete_section(policy, &policy->egress.items[i]);
	return problems->count == 0 ? take_pointer(&policy) : NULL;
}

int policy_from_stored(json_t *document, struct policy **ret_policy, struct error *err)
{
	auto_strings struct strings problems = { 0 };

	if (json_number(document, "version") == 0)
		return fail(err, ERR_INTERNAL, "the stored policy is damaged: it has no version");
	if (json_number(document, "version") != DOCUMENT_VERSION)
		return fail(err, ERR_UNAVAILABLE,
			    "the stored policy is of version %u, and this Cordon reads "
			    "version %d; upgrade Cordon",
			    (unsigned)json_number(document, "version"), DOCUMENT_VERSION);
	*ret_policy = policy_compile(document, &problems);
	if (!*ret_policy)
		return fail(err, ERR_INTERNAL,
			    "the stored policy is damaged, or needs a newer Cordon: %s",
			    problems.items[0]);
	return 0;
}

struct policy *policy_empty(void)
{
	auto_strings struct strings none = { 0 };
	json_auto_t *document = document_new();

	return must(policy_compile(document, &none));
}

void policy_free(struct policy **policy)
{
	if (!*policy)
		return;
	strings_free(&(*policy)->notes);
	json_decref((*policy)->document);
	arena_free(&(*policy)->arena);
	free(take_pointer(policy));
}

/* The parts of a policy that are fixed when a sandbox starts, as text to compare. */
static char *fixed_part(const struct policy *policy)
{
	static const char *const fixed[] = { "filesystem", "environment", "process", "audit" };
	const struct limits *limits = &policy->limits;
	json_auto_t *part = document_new();
	struct buffer text = { 0 };

	for (size_t i = 0; i < COUNT(fixed); i++)
		json_object_set(document_sections(part), fixed[i],
				document_find(policy->document, fixed[i]));
	document_render(&text, part);
	buffer_printf(&text, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " ",
		      limits->memory, limits->disk, limits->processes, limits->cpu,
		      policy->exec_timeout_ms);
	buffer_printf(&text, "%u %s/%u", policy->waivers.value,
		      address_text(policy->fake_ip_range.first).text, policy->fake_ip_range.prefix);
	return buffer_take_text(&text);
}

bool policy_needs_restart(const struct policy *running, const struct policy *stored)
{
	auto_free char *before = fixed_part(running), *after = fixed_part(stored);

	return strcmp(before, after) != 0;
}

int policy_refuse_root(const struct policy *policy, struct error *err)
{
	return fail(
		err, ERR_INVALID,
		"%s: only an image has a root; make the sandbox --from one, or use --user sandbox",
		policy->user.origin);
}

bool secret_is_optional(const struct secret_section *secret)
{
	return span_starts(span_of(secret->source.items[0].value), "auto:");
}

void entries_values(const struct entries *entries, struct strings *values)
{
	for (size_t i = 0; i < entries->count; i++)
		strings_add(values, entries->items[i].value);
}

const struct entry *entries_covering(const struct entries *entries, const char *path)
{
	for (size_t i = 0; i < entries->count; i++)
		if (path_within(path, entries->items[i].resolved))
			return &entries->items[i];
	return NULL;
}

bool ports_contain(const struct port_ranges *ports, unsigned port)
{
	for (size_t i = 0; i < ports->count; i++)
		if (port >= ports->items[i].first && port <= ports->items[i].last)
			return true;
	return false;
}

enum access access_needed(const char *method)
{
	uint32_t bit = method_bit(method);

	return bit & METHODS_READING ? ACCESS_READ_ONLY :
	       bit & METHODS_WRITING ? ACCESS_READ_WRITE :
				       ACCESS_FULL;
}

bool ports_overlap(const struct port_ranges *a, const struct port_ranges *b)
{
	for (size_t i = 0; i < a->count; i++)
		for (size_t j = 0; j < b->count; j++)
			if (a->items[i].first <= b->items[j].last &&
			    b->items[j].first <= a->items[i].last)
				return true;
	return false;
}
