/*
 * A policy, ready for decisions. It is compiled from a document (see document.h), which is what a
 * sandbox stores. A zeroed field always means the least access.
 */
#pragma once

#include "policy/calls.h"
#include "policy/host.h"
#include "policy/rule.h"
#include "runtime/lib/base/json.h"

#define HOST_OF_SANDBOX "host.cordon.internal"
#define AUDIT_SYSLOG "syslog:"

/* One value of one key. */
struct entry {
	const char *value;
	const char *resolved; /* what the host made of it at load: a real path, a file's contents */
	const char *origin;   /* FILE:LINE, or the option that set it */
	const char *inside;   /* where a mount is seen; NULL for any other entry */
};

LIST_TYPE(entries, struct entry);

/* A value out of a fixed set; `origin` is NULL if the policy does not set it. */
struct choice {
	unsigned value;
	const char *origin;
};

struct port_range {
	uint16_t first, last;
};

LIST_TYPE(port_ranges, struct port_range);

LIST_TYPE(call_rules, struct call_rule);
LIST_TYPE(ranges, struct range);
LIST_TYPE(addresses, struct address);

enum waiver { WAIVE_LANDLOCK = 1 << 0, WAIVE_SOCKETS = 1 << 1, WAIVE_BROKER = 1 << 2 };
enum otherwise { OTHERWISE_DENY, OTHERWISE_ASK, OTHERWISE_OPEN };
/* Those after TCP are HTTP with rules on the body. */
enum protocol { PROTOCOL_HTTP, PROTOCOL_TCP, PROTOCOL_GRAPHQL, PROTOCOL_MCP, PROTOCOL_JSON_RPC };
enum access { ACCESS_NONE, ACCESS_READ_ONLY, ACCESS_READ_WRITE, ACCESS_FULL };
enum enforcement { ENFORCEMENT_ENFORCE, ENFORCEMENT_AUDIT, ENFORCEMENT_AUDIT_REQUESTS };

/* Hosts that stay out of reach whatever the rules allow. It can only take away. */
struct blocking {
	struct host_patterns blocked, spared;
	bool blocks_all;
};

struct egress_section {
	const char *heading; /* "egress NAME" */
	const char *origin;
	struct host_patterns hosts;
	struct port_ranges ports;
	struct choice protocol, access, enforcement, websocket, yields;
	struct rules allow, deny;
	struct call_rules allow_calls, deny_calls;
	struct entries binaries;
	struct addresses addresses;
	struct ranges private_ranges;
	const struct blocking *blocking; /* the policy's */
	bool has_own_ranges;             /* beside those that [network] gives to all */
};

struct secret_section {
	const char *name, *origin;
	const char *placeholder; /* what the variable holds inside */
	struct entries source;   /* one */
	struct host_patterns hosts;
	struct entries headers, query_keys;
	struct choice in_path, signature;
	struct entries body_fields;
	struct entries shape; /* of the placeholder; at most one */
};

/* A file that a new sandbox's home gets. */
struct file_section {
	const char *path, *origin; /* the first starts with ~/ */
	struct entries lines;
	struct entries secret; /* that it has to have first; at most one */
};

/* What makes a policy a preset for `cordon agent`. */
struct agent {
	struct entries command;
	struct entries keys;    /* secrets, of which it needs one */
	struct entries logins;  /* or one of these files, each ~/PATH */
	struct entries install; /* the command that installs it; at most one */
};

struct proxy {
	const char *origin; /* NULL if there is none */
	struct url url;
	struct entries credentials; /* at most one source, as for a secret */
	struct host_patterns exceptions;
};

enum { JOURNAL_KEEP_DEFAULT = 24 << 20 };

enum report { REPORT_ON_FAILURE, REPORT_ALWAYS, REPORT_SCANS };
enum capturing { CAPTURE_NOTHING, CAPTURE_HEADERS, CAPTURE_BODIES };
enum user { USER_USUAL, USER_ROOT, USER_SANDBOX, USER_OF_E2B };
enum signature { SIGNATURE_NONE, SIGNATURE_AWS_V4 };
enum expiry { EXPIRY_PAUSE, EXPIRY_DELETE };

/* The exception: 0 is no limit. */
struct limits {
	uint64_t memory, disk; /* bytes */
	uint64_t processes;
	uint64_t cpu; /* thousandths of a processor */
	uint64_t lifetime_ms;
	struct choice on_timeout;
};

struct policy {
	struct choice version, waivers;
	struct entries read, write; /* with the mounts */
	struct entries hide, exclude, devices;
	struct choice excludes_secrets;
	struct entries tools, tool_folders, tool_variables; /* their grants are among `read` */
	struct entries home;
	struct entries pass, set;
	struct choice git_identity, ptrace, user;
	struct agent agent;
	uint64_t exec_timeout_ms;
	struct limits limits;
	struct choice otherwise;
	struct entries authorities;
	struct range fake_ip_range;
	uint64_t ask_timeout_ms, idle_timeout_ms;
	struct proxy proxy;
	struct blocking blocking;
	struct choice inference_off, real_answers, report;
	struct {
		struct entries to; /* at most one, resolved to a real path or to AUDIT_SYSLOG and a
				      socket */
		uint64_t keep;
		struct choice capture;
	} audit;
	/* The section under which `default` dials. Every other one has its private ranges too. */
	struct egress_section anywhere;
	bool has_escapes; /* some rule's path has a % */
	LIST(struct egress_section) egress;
	LIST(struct secret_section) secrets;
	LIST(struct file_section) files;

	struct strings notes; /* warnings, such as what did not carry over from YAML */

	json_t *document; /* the texts above point into this and into the arena */
	struct arena arena;
};

/* Adds one line to `problems` for each fault; returns NULL if there was any. */
struct policy *policy_compile(json_t *document, struct strings *problems);

/* As policy_compile, for a document that was checked when it was stored. */
int policy_from_stored(json_t *document, struct policy **ret_policy, struct error *err);

/* One that grants nothing. */
struct policy *policy_empty(void) never_null;

void policy_free(struct policy **policy);
#define auto_policy cleanup_with(policy_free)

/* Whether the two differ in what is fixed when a sandbox starts. */
bool policy_needs_restart(const struct policy *running, const struct policy *stored);

/* Whether that is HOST_OF_SANDBOX, or another product's name for it. */
bool policy_means_the_host(const char *name);

/* The error for `user = root` in a sandbox without an image. Returns -1. */
int policy_refuse_root(const struct policy *policy, struct error *err);

/* Whether its source is auto:NAME, so that the sandbox goes without it if the user has none. */
bool secret_is_optional(const struct secret_section *secret);

void entries_values(const struct entries *entries, struct strings *values);

/* The first of the entries that holds `path`, or NULL. */
const struct entry *entries_covering(const struct entries *entries, const char *path);

bool ports_contain(const struct port_ranges *ports, unsigned port);
bool ports_overlap(const struct port_ranges *a, const struct port_ranges *b);

const char *access_name(enum access access);
const char *otherwise_name(unsigned otherwise);

/* The least `access` that includes the method. */
enum access access_needed(const char *method);
