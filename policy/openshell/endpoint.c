/* From one endpoint of an OpenShell policy to one [egress] section: where, for whom, and how. */
#include <string.h>

#include "policy/glob.h"
#include "policy/openshell/importer.h"
#include "runtime/lib/base/path.h"

#define BY_SECRET "a [secret] section says where its value goes"
#define BY_SIGNING "give the key a [secret] section with 'sign = aws-sigv4'"
#define NO_STORED_QUERIES "a persisted query is always refused"
#define BODY_LIMIT "a body of up to 4 MiB is read, and a longer one refused"

static const struct field fields[] = {
	{ "host", AS_TEXT },
	{ "port", AS_TEXT },
	{ "ports", AS_LIST },
	{ "path", AS_TEXT },
	{ "protocol", AS_TEXT },
	{ "tls", AS_TEXT },
	{ "enforcement", AS_TEXT },
	{ "access", AS_TEXT },
	{ "rules", AS_LIST },
	{ "deny_rules", AS_LIST },
	{ "allowed_ips", AS_LIST },
	{ "allow_encoded_slash", AS_TEXT, "such a path has to be allowed when read either way" },
	{ "websocket_credential_rewrite", AS_TEXT, "no secret goes into a WebSocket's messages" },
	{ "request_body_credential_rewrite", AS_TEXT, BY_SECRET ", as with 'body = FIELD'" },
	{ "allow_uninspected_credentials", AS_TEXT, BY_SECRET },
	{ "credential_binding", AS_MAP, BY_SECRET ", as does a provider's --host" },
	{ "credential_signing", AS_TEXT, BY_SIGNING },
	{ "signing_service", AS_TEXT, BY_SIGNING },
	{ "signing_region", AS_TEXT, BY_SIGNING },
	{ "persisted_queries", AS_TEXT, NO_STORED_QUERIES },
	{ "graphql_persisted_queries", AS_MAP, NO_STORED_QUERIES },
	{ "graphql_max_body_bytes", AS_TEXT, BODY_LIMIT },
	{ "json_rpc", AS_MAP, BODY_LIMIT },
	{ "mcp", AS_MAP, "only the rules decide, whatever a tool's name; " BODY_LIMIT },
	{ 0 },
};

/* The keys that take one of a few words, which are separated by spaces. */
static const char *const choices[][2] = {
	{ "protocol", "rest websocket graphql mcp json-rpc tcp sql" },
	{ "tls", "skip terminate passthrough" },
	{ "enforcement", "enforce audit" },
	{ "access", "read-only read-write full" },
};

static bool read_choice(struct importer *importer, struct node *item, const char *words)
{
	for (struct span rest = span_of(words), word; span_next(&rest, " ", &word);) {
		char *text = arena_copy(&importer->arena, word.data, word.length);

		if (span_is_folded(span_of(item->text), text)) {
			item->text = text;
			return true;
		}
	}
	importer_refuse(importer, item->line, "'%.100s' is not a value of '%s'; it takes: %s",
			item->text, item->key, words);
	return false;
}

/* Checks the endpoint, and copies it with those words in lower case. */
static bool read_fields(struct importer *importer, const struct node *written,
			struct node *endpoint)
{
	bool is_sound = true;

	*endpoint = (struct node){ NODE_MAP, written->line };
	if (!importer_expect_fields(importer, written, fields))
		return false;
	for (const struct node *item = NULL; tree_next(written, &item);) {
		struct node *copy = list_append(&importer->arena, endpoint);

		*copy = *item;
		for (size_t i = 0; i < COUNT(choices); i++)
			if (*item->text && strcmp(item->key, choices[i][0]) == 0)
				is_sound &= read_choice(importer, copy, choices[i][1]);
	}
	return is_sound;
}

static void note_if_local(struct importer *importer, const struct node *node)
{
	struct error ignored;
	struct range range;

	if (range_parse(node->text, &range, &ignored) < 0)
		return;

	enum address_class class = address_classify(range.first);
	if (class == ADDRESS_LOOPBACK || class == ADDRESS_LINK_LOCAL ||
	    address_is_unspecified(range.first) ||
	    range_contains(&range, address_from_v4(0xa9fe0000)))
		importer_note(importer, node->line,
			      "wider: '%s' is granted, though OpenShell never reaches loopback or "
			      "link-local addresses",
			      node->text);
}

/* False if the endpoint is to be left out. */
static bool add_places(struct importer *importer, json_t *section, const struct node *endpoint,
		       bool has_rules)
{
	struct node host = tree_member(endpoint, "host"),
		    ranges = tree_member(endpoint, "allowed_ips");
	struct error err;

	if (!*host.text || strchr(host.text, '/'))
		error_set(&err, ERR_INVALID,
			  "'%.100s' is not a host; give 'host' a name or an address", host.text);
	else
		importer_add(importer, section, "host", host.text, host.line, &err);
	if (!section_entries(section, "host")) {
		if (has_rules)
			importer_refuse(importer, host.line, "%s", err.text);
		else
			importer_note(importer, host.line, "the endpoint is left out: %s",
				      err.text);
		return false;
	}
	note_if_local(importer, &host);
	if (ranges.count > 0)
		importer_note(importer, ranges.line,
			      "wider: the host may also resolve to a public address outside "
			      "'allowed_ips'; 'address' pins it");
	for (const struct node *range = NULL; tree_next(&ranges, &range);) {
		if (importer_add(importer, section, "private", range->text, range->line, &err) < 0)
			importer_note(importer, range->line, "the range is left out: %s", err.text);
		else
			note_if_local(importer, range);
	}
	return true;
}

/* Returns whether the port is one of the web's. */
static bool add_port(struct importer *importer, json_t *section, const struct node *port)
{
	importer_need(importer, section, "port", port->text, port->line);
	return strcmp(port->text, "80") == 0 || strcmp(port->text, "443") == 0;
}

/* Returns whether all are the web's. */
static bool add_ports(struct importer *importer, json_t *section, const struct node *endpoint)
{
	struct node port = tree_member(endpoint, "port"), ports = tree_member(endpoint, "ports");
	bool is_web = true;

	if (!*port.text == (ports.count == 0))
		importer_refuse(importer, port.line,
				"an endpoint takes either 'port' or 'ports'; give one");
	if (*port.text)
		return add_port(importer, section, &port);
	for (const struct node *item = NULL; tree_next(&ports, &item);)
		is_web &= add_port(importer, section, item);
	return is_web;
}

static void add_programs(struct importer *importer, json_t *section, struct node binaries)
{
	static const struct field program_fields[] = { { "path", AS_TEXT },
						       { "harness", AS_TEXT,
							 "it has no effect in OpenShell either" },
						       { 0 } };
	struct error err;

	for (const struct node *binary = NULL; tree_next(&binaries, &binary);) {
		struct node path = tree_member(binary, "path");
		const char *text = strcmp(path.text, "**") == 0 ? "/**" : path.text;
		auto_free char *clean = path_clean("/", text);

		if (importer->values > IMPORT_VALUES_MAX ||
		    !importer_expect_fields(importer, binary, program_fields))
			return;
		if (strcmp(clean, text) != 0)
			importer_refuse(
				importer, path.line,
				"'%.100s' is not a whole, plain path; write it like /usr/bin/curl",
				text);
		else if (glob_check_foreign(text, &err) < 0)
			importer_refuse(importer, path.line, "%s", err.text);
		else
			importer_need(importer, section, "binary", text, path.line);
	}
}

/* The policy's name, and a number from its second endpoint on. */
static char *heading_for(const struct importer *importer, const struct node *policy)
{
	const json_t *sections = document_sections(importer->document);
	const char *name = tree_member(policy, "name").text;
	auto_free char *first = xformat("egress %.100s", *name        ? name :
							 *policy->key ? policy->key :
									"_");
	char *heading;

	for (char *c = first + strlen("egress "); *c; c++)
		if (*c <= ' ' || *c > '~' || strchr("[]#;\"'", *c))
			*c = '_';
	heading = xstrdup(first);
	for (unsigned number = 2; json_object_get(sections, heading); number++) {
		free(heading);
		heading = xformat("%s-%u", first, number);
	}
	return heading;
}

static void add_inspection(struct importer *importer, json_t *section, const struct node *endpoint)
{
	struct node enforcement = tree_member(endpoint, "enforcement"),
		    tls = tree_member(endpoint, "tls");

	if (strcmp(tls.text, "skip") == 0)
		importer_note(importer, tls.line,
			      "'tls: skip' does not carry over beside a 'protocol': its rules need "
			      "TLS ended");
	import_rules(importer, section, endpoint);
	if (strcmp(enforcement.text, "enforce") == 0)
		return;
	if (*tree_member(endpoint, "path").text) {
		importer_note(importer, enforcement.line,
			      "the rules are enforced, not audited: audit would open the host "
			      "beyond 'path'");
		return;
	}
	if (!*enforcement.text)
		importer_note(importer, enforcement.line,
			      "with no 'enforcement' the rules are only audited, as in OpenShell, "
			      "so every request passes; add 'enforcement: enforce'");
	importer_need(importer, section, "enforcement", "audit-requests", enforcement.line);
}

/* On the web's ports it is inspected all the same, or no secret could be put in. */
static void add_unchecked(struct importer *importer, json_t *section, const struct node *endpoint,
			  const char *heading, bool is_web)
{
	if (!is_web || *tree_member(endpoint, "protocol").text ||
	    strcmp(tree_member(endpoint, "tls").text, "skip") == 0) {
		importer_need(importer, section, "protocol", "tcp", endpoint->line);
		return;
	}
	importer_note(importer, endpoint->line,
		      "with no 'protocol', ports 80 and 443 carry any HTTP request; for other "
		      "traffic add 'tls: skip'");
	importer_need(importer, section, "access", "full", endpoint->line);
	importer_need(importer, section, "websocket", "yes", endpoint->line);
	json_object_set_new(importer->unchecked, heading, json_true());
}

static bool allows_everything(const struct node *rules)
{
	for (const struct node *item = NULL; tree_next(rules, &item);) {
		struct node rule = tree_member(item, "allow");
		struct span path = span_of(tree_member(&rule, "path").text);

		if (rule.count == 2 && strcmp(tree_member(&rule, "method").text, "*") == 0 &&
		    (span_is(path, "/**") || span_is(path, "**")))
			return true;
	}
	return false;
}

/* False if the endpoint is to be left out. */
static bool check_unread(struct importer *importer, const struct node *endpoint)
{
	static const char *const keys[] = { "access", "rules", "deny_rules", "path" };
	struct node protocol = tree_member(endpoint, "protocol");

	if (strcmp(protocol.text, "sql") == 0) {
		importer_note(importer, protocol.line,
			      "the endpoint is left out: Cordon cannot read SQL; 'protocol: tcp' "
			      "without rules allows every statement");
		return false;
	}
	for (size_t i = 0; i < COUNT(keys); i++) {
		struct node item = tree_member(endpoint, keys[i]);

		if (strcmp(keys[i], "rules") == 0 && allows_everything(&item))
			continue;
		if (item.count > 0 || (*item.text && strcmp(item.text, "full") != 0))
			importer_refuse(importer, item.line,
					"'%s' would hold nothing back on an endpoint that is not "
					"inspected; write 'protocol: rest', or remove it",
					item.key);
	}
	return true;
}

static void add_section(struct importer *importer, const struct node *policy,
			const struct node *endpoint, bool is_read)
{
	auto_free char *heading = heading_for(importer, policy),
		       *origin = xformat("%s:%u", importer->name, endpoint->line);
	json_t *section = document_section(importer->document, heading, origin);
	if (!add_places(importer, section, endpoint, is_read)) {
		json_object_del(document_sections(importer->document), heading);
		return;
	}

	bool is_web = add_ports(importer, section, endpoint);
	if (is_read)
		add_inspection(importer, section, endpoint);
	else
		add_unchecked(importer, section, endpoint, heading, is_web);
	add_programs(importer, section, tree_member(policy, "binaries"));
}

void import_endpoint(struct importer *importer, const struct node *policy,
		     const struct node *written)
{
	struct node endpoint;

	if (importer->values > IMPORT_VALUES_MAX || !read_fields(importer, written, &endpoint))
		return;

	struct span protocol = span_of(tree_member(&endpoint, "protocol").text);
	bool is_read =
		protocol.length > 0 && !span_is(protocol, "tcp") && !span_is(protocol, "sql");
	if (is_read || check_unread(importer, &endpoint))
		add_section(importer, policy, &endpoint, is_read);
}
