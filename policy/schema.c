#include "policy/schema.h"

#include <string.h>

#include "policy/values.h"
#include "runtime/lib/base/text.h"

static const struct section_kind kinds[] = {
	{ .name = "policy" },
	{ .name = "filesystem" },
	{ .name = "environment" },
	{ .name = "process" },
	{ .name = "limits" },
	{ .name = "network" },
	{ .name = "audit" },
	{ .name = "agent" },
	{ .name = "file", .named = true },
	{ .name = "egress", .named = true },
	{ .name = "secret", .named = true },
};

static const struct keyword versions[] = { { "1", 1 }, { 0 } };
static const struct keyword waivers[] = { { "landlock", WAIVE_LANDLOCK },
					  { "sockets", WAIVE_SOCKETS },
					  { "broker", WAIVE_BROKER },
					  { 0 } };
static const struct keyword switches[] = { { "yes", 1 },   { "no", 0 }, { "true", 1 },
					   { "false", 0 }, { "on", 1 }, { "off", 0 },
					   { "1", 1 },     { "0", 0 },  { 0 } };
static const struct keyword defaults[] = {
	{ "deny", OTHERWISE_DENY }, { "ask", OTHERWISE_ASK }, { "open", OTHERWISE_OPEN }, { 0 }
};
static const struct keyword off_switches[] = {
	{ "yes", 0 }, { "no", 1 }, { "true", 0 }, { "false", 1 }, { 0 }
};
static const struct keyword protocols[] = {
	{ "http", PROTOCOL_HTTP },         { "tcp", PROTOCOL_TCP },
	{ "graphql", PROTOCOL_GRAPHQL },   { "mcp", PROTOCOL_MCP },
	{ "json-rpc", PROTOCOL_JSON_RPC }, { 0 }
};
static const struct keyword accesses[] = { { "read-only", ACCESS_READ_ONLY },
					   { "read-write", ACCESS_READ_WRITE },
					   { "full", ACCESS_FULL },
					   { 0 } };
static const struct keyword enforcements[] = { { "enforce", ENFORCEMENT_ENFORCE },
					       { "audit", ENFORCEMENT_AUDIT },
					       { "audit-requests", ENFORCEMENT_AUDIT_REQUESTS },
					       { 0 } };

static const struct keyword copyings[] = { { "copy", 0 }, { "exclude", 1 }, { 0 } };
static const struct keyword users[] = {
	{ "root", USER_ROOT }, { "sandbox", USER_SANDBOX }, { "user", USER_OF_E2B }, { 0 }
};
static const struct keyword reports[] = { { "on-failure", REPORT_ON_FAILURE },
					  { "always", REPORT_ALWAYS },
					  { "scans", REPORT_SCANS },
					  { 0 } };
static const struct keyword capturings[] = { { "nothing", CAPTURE_NOTHING },
					     { "headers", CAPTURE_HEADERS },
					     { "bodies", CAPTURE_BODIES },
					     { 0 } };
static const struct keyword answers[] = { { "fake", 0 }, { "real", 1 }, { 0 } };
static const struct keyword signatures[] = { { "aws-sigv4", SIGNATURE_AWS_V4 }, { 0 } };
static const struct keyword expiries[] = { { "pause", EXPIRY_PAUSE },
					   { "delete", EXPIRY_DELETE },
					   { 0 } };

#define POLICY(field) offsetof(struct policy, field)
#define EGRESS(field) offsetof(struct egress_section, field)
#define HOME_FILE(field) offsetof(struct file_section, field)
#define SECRET(field) offsetof(struct secret_section, field)

/* clang-format off */
static const struct key keys[] = {
	{ "policy", "version", SHAPE_ONE, value_choice, POLICY(version),
	  "the version of this format", .keywords = versions },
	{ "policy", "extends", SHAPE_ONE, value_ignored,
	  .help = "a profile or file to build on" },
	{ "policy", "waive", SHAPE_WORDS, value_choice, POLICY(waivers),
	  "start even where the host lacks this protection", .keywords = waivers },

	{ "filesystem", "read", SHAPE_LINES, value_entry, POLICY(read),
	  "a host path to show read-only", .lookup = LOOKUP_GRANT },
	{ "filesystem", "write", SHAPE_LINES, value_entry, POLICY(write),
	  "a host path to show writable", .lookup = LOOKUP_GRANT },
	{ "filesystem", "mount", SHAPE_LINES, value_mount, 0,
	  "DIR[:DEST][:ro], a host folder to share with its hooks and settings protected", .lookup = LOOKUP_MOUNT },
	{ "filesystem", "tool", SHAPE_WORDS, value_tool, 0,
	  "a program on your PATH to show read-only, with what it needs to run", .lookup = LOOKUP_TOOL },
	{ "filesystem", "home", SHAPE_LINES, value_entry, POLICY(home),
	  "a path in your home to copy to the same place in a new sandbox's", .lookup = LOOKUP_HOME },
	{ "filesystem", "hide", SHAPE_LINES, value_entry, POLICY(hide),
	  "a folder to mask inside a grant", .lookup = LOOKUP_MASK },
	{ "filesystem", "exclude", SHAPE_LINES, value_entry, POLICY(exclude),
	  .help = "a pattern of files that are never copied in" },
	{ "filesystem", "ignored_secrets", SHAPE_ONE, value_choice, POLICY(excludes_secrets),
	  "what a project does with git-ignored files that look like secrets", .keywords = copyings },
	{ "filesystem", "device", SHAPE_LINES, value_entry, POLICY(devices),
	  "a character device to show", .lookup = LOOKUP_DEVICE },

	{ "environment", "pass", SHAPE_WORDS, value_variable, POLICY(pass),
	  .help = "host variables that enter" },
	{ "environment", "set", SHAPE_ASSIGNMENTS, value_assignment, POLICY(set),
	  .help = "NAME=VALUE for every command" },
	{ "environment", "git_identity", SHAPE_ONE, value_choice, POLICY(git_identity),
	  "git in a new sandbox gets your name and address", .keywords = switches },

	{ "process", "ptrace", SHAPE_ONE, value_choice, POLICY(ptrace),
	  "debuggers work, among the sandbox's own processes", .keywords = switches },
	{ "process", "user", SHAPE_ONE, value_choice, POLICY(user),
	  "who commands run as in an image", .keywords = users },

	{ "agent", "command", SHAPE_WORDS, value_entry, POLICY(agent.command),
	  .help = "the program and arguments that 'cordon agent' starts" },
	{ "agent", "key", SHAPE_WORDS, value_variable, POLICY(agent.keys),
	  .help = "secrets, of which it needs one" },
	{ "agent", "login", SHAPE_LINES, value_home_path, POLICY(agent.logins),
	  .help = "a file in the sandbox's home which shows that it has logged in" },
	{ "agent", "install", SHAPE_ONE, value_entry, POLICY(agent.install),
	  .help = "the command to suggest if it is missing" },

	{ "file", "line", SHAPE_LINES, value_entry, HOME_FILE(lines),
	  .help = "a line of this file, which a new sandbox's home gets" },
	{ "file", "with", SHAPE_ONE, value_variable, HOME_FILE(secret),
	  .help = "it is written only once the sandbox has this secret" },

	{ "limits", "exec_timeout", SHAPE_ONE, value_duration, POLICY(exec_timeout_ms),
	  .help = "how long a command may run; 0 for no limit" },
	{ "limits", "memory", SHAPE_ONE, value_size, POLICY(limits.memory),
	  .help = "most memory that the sandbox may use" },
	{ "limits", "processes", SHAPE_ONE, value_count, POLICY(limits.processes),
	  .help = "most processes and threads at once" },
	{ "limits", "cpu", SHAPE_ONE, value_cores, POLICY(limits.cpu),
	  .help = "how many processors it may keep busy" },
	{ "limits", "disk", SHAPE_ONE, value_size, POLICY(limits.disk),
	  .help = "most space that its own files may take" },
	{ "limits", "lifetime", SHAPE_ONE, value_duration, POLICY(limits.lifetime_ms),
	  .help = "how long it stays awake after its last command" },
	{ "limits", "on_timeout", SHAPE_ONE, value_choice, POLICY(limits.on_timeout),
	  "what becomes of it then", .keywords = expiries },

	{ "network", "default", SHAPE_ONE, value_choice, POLICY(otherwise),
	  "what becomes of a connection that no section names", .keywords = defaults },
	{ "network", "ca", SHAPE_LINES, value_entry, POLICY(authorities),
	  "a PEM file also trusted when verifying servers", .lookup = LOOKUP_PEM },
	{ "network", "stand_ins", SHAPE_ONE, value_fake_ip_range, POLICY(fake_ip_range),
	  .help = "the IPv4 range that names resolve to inside" },
	{ "network", "answers", SHAPE_ONE, value_choice, POLICY(real_answers),
	  "with real, allowed names resolve to their true addresses, and others not at all", .keywords = answers },
	{ "network", "report", SHAPE_ONE, value_choice, POLICY(report),
	  "when a command is followed by what it was denied", .keywords = reports },
	{ "network", "private", SHAPE_WORDS, value_private, POLICY(anywhere.private_ranges),
	  .help = "ranges that are not public, which the names of every section may resolve to" },
	{ "network", "block", SHAPE_WORDS, value_host, POLICY(blocking.blocked),
	  .help = "hosts and ranges that are denied whatever allows them; 0.0.0.0/0 is all" },
	{ "network", "unblock", SHAPE_WORDS, value_host, POLICY(blocking.spared),
	  .help = "those that 'block' leaves to the other rules" },
	{ "network", "use", SHAPE_WORDS, value_ignored,
	  .help = "ready-made rule sets" },
	{ "network", "ask_timeout", SHAPE_ONE, value_duration, POLICY(ask_timeout_ms),
	  .help = "how long a request waits for approval" },
	{ "network", "idle_timeout", SHAPE_ONE, value_duration, POLICY(idle_timeout_ms),
	  .help = "how long an HTTP connection may go without a request" },
	{ "network", "upstream_proxy", SHAPE_ONE, value_proxy, POLICY(proxy),
	  .help = "an HTTP proxy through which everything is dialled" },
	{ "network", "proxy_credentials", SHAPE_ONE, value_source, POLICY(proxy.credentials),
	  "where its USER:PASSWORD is read, as for a secret", .lookup = LOOKUP_SOURCE },
	{ "network", "no_proxy", SHAPE_WORDS, value_host, POLICY(proxy.exceptions),
	  .help = "hosts that are dialled directly" },
	{ "network", "inference", SHAPE_ONE, value_choice, POLICY(inference_off),
	  "no closes the route of 'cordon inference set'", .keywords = off_switches },

	{ "audit", "to", SHAPE_ONE, value_entry, POLICY(audit.to),
	  "a file, or syslog, that gets every record and outlives the sandbox", .lookup = LOOKUP_AUDIT },
	{ "audit", "keep", SHAPE_ONE, value_size, POLICY(audit.keep),
	  .help = "most space for the sandbox's own journal" },
	{ "audit", "capture", SHAPE_ONE, value_choice, POLICY(audit.capture),
	  "what that file gets of each request and response", .keywords = capturings },

	{ "egress", "host", SHAPE_WORDS, value_host, EGRESS(hosts),
	  .help = "names, wildcards, addresses or ranges" },
	{ "egress", "port", SHAPE_WORDS, value_port, EGRESS(ports),
	  .help = "ports and ranges; default 80 443" },
	{ "egress", "protocol", SHAPE_ONE, value_choice, EGRESS(protocol),
	  "what the connection carries", .keywords = protocols },
	{ "egress", "access", SHAPE_ONE, value_choice, EGRESS(access),
	  "the methods allowed on every path", .keywords = accesses },
	{ "egress", "allow", SHAPE_LINES, value_rule, EGRESS(allow),
	  .help = "METHOD PATH to allow" },
	{ "egress", "deny", SHAPE_LINES, value_rule, EGRESS(deny),
	  .help = "METHOD PATH to deny, whatever allows it" },
	{ "egress", "binary", SHAPE_LINES, value_entry, EGRESS(binaries),
	  "only this program and its descendants", .lookup = LOOKUP_PROGRAM },
	{ "egress", "enforcement", SHAPE_ONE, value_choice, EGRESS(enforcement),
	  "audit passes and logs what this section would deny; audit-requests still enforces 'binary'", .keywords = enforcements },
	{ "egress", "address", SHAPE_WORDS, value_address, EGRESS(addresses),
	  .help = "dial exactly this, with no lookup" },
	{ "egress", "private", SHAPE_WORDS, value_private, EGRESS(private_ranges),
	  .help = "ranges that are not public, which these names may resolve to" },
	{ "egress", "websocket", SHAPE_ONE, value_choice, EGRESS(websocket),
	  "an allowed request may upgrade", .keywords = switches },
	{ "egress", "yields", SHAPE_ONE, value_choice, EGRESS(yields),
	  "another section may allow the calls that this one does not", .keywords = switches },
	{ "egress", "allow_call", SHAPE_LINES, value_call, EGRESS(allow_calls),
	  .help = "a GraphQL operation, or an MCP or JSON-RPC method, to allow" },
	{ "egress", "deny_call", SHAPE_LINES, value_call, EGRESS(deny_calls),
	  .help = "one to deny, whatever allows it" },

	{ "secret", "from", SHAPE_ONE, value_source, SECRET(source),
	  "env:NAME, file:PATH, command:CMD, provider:NAME or auto:NAME, read on the host", .lookup = LOOKUP_SOURCE },
	{ "secret", "host", SHAPE_WORDS, value_host, SECRET(hosts),
	  .help = "the only hosts that are sent the real value" },
	{ "secret", "header", SHAPE_WORDS, value_entry, SECRET(headers),
	  .help = "headers that it is put into, beside Authorization" },
	{ "secret", "query", SHAPE_WORDS, value_entry, SECRET(query_keys),
	  .help = "query keys that it is put into" },
	{ "secret", "path", SHAPE_ONE, value_choice, SECRET(in_path),
	  "it is put into the path too", .keywords = switches },
	{ "secret", "body", SHAPE_WORDS, value_entry, SECRET(body_fields),
	  .help = "fields of a form or a JSON object that it is put into" },
	{ "secret", "placeholder", SHAPE_ONE, value_shape, SECRET(shape),
	  .help = "the shape of the variable inside, such as xoxb-*" },
	{ "secret", "sign", SHAPE_ONE, value_choice, SECRET(signature),
	  "it is a key with which requests are signed anew", .keywords = signatures },
};
/* clang-format on */

const char *access_name(enum access access)
{
	return access == ACCESS_NONE ? "none" : accesses[access - ACCESS_READ_ONLY].name;
}

const char *otherwise_name(unsigned otherwise)
{
	return defaults[otherwise].name;
}

const struct section_kind *schema_find_section(const char *kind, struct error *err)
{
	struct suggestion near = { .typed = kind };

	for (size_t i = 0; i < COUNT(kinds); i++) {
		if (strcmp(kinds[i].name, kind) == 0)
			return &kinds[i];
		suggestion_offer(&near, kinds[i].name);
	}
	error_set(err, ERR_INVALID, "unknown section [%s]", kind);
	if (near.best)
		error_advise(err, "did you mean [%s]?", near.best);
	else
		error_advise(err, "'cordon policy keys' lists the sections");
	return NULL;
}

const struct key *schema_find_key(const char *heading, const char *name, struct error *err)
{
	struct span kind = span_first(span_of(heading), strcspn(heading, " "));
	struct suggestion near = { .typed = name };
	const struct key *elsewhere = NULL;

	for (const struct key *key = keys; key < keys + COUNT(keys); key++) {
		if (strcmp(key->name, name) != 0)
			continue;
		if (span_is(kind, key->section))
			return key;
		elsewhere = key;
	}
	for (const struct key *key = keys; key < keys + COUNT(keys); key++)
		if (span_is(kind, key->section))
			suggestion_offer(&near, key->name);
	error_set(err, ERR_INVALID, "unknown key '%s' in [%s]", name, heading);
	if (elsewhere)
		error_advise(err, "it belongs in [%s]", elsewhere->section);
	else if (near.best)
		error_advise(err, "did you mean '%s'?", near.best);
	else
		error_advise(err, "'cordon policy keys' lists the keys");
	return NULL;
}

const struct key *schema_key_at(size_t index)
{
	return index < COUNT(keys) ? &keys[index] : NULL;
}

int schema_check(const struct key *key, const char *value, struct error *err)
{
	auto_arena struct arena arena = { 0 };
	char *scratch = arena_alloc(&arena, key->offset + sizeof(struct policy));

	return key->parse(
		&(struct parsing){ &arena, key, { value, value, "" }, scratch + key->offset }, err);
}
