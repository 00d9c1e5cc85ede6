/*
 * An inspected endpoint's access, rules and deny_rules. An allow that cannot be said exactly is
 * left out, and a deny that cannot stops the import.
 */
#include <string.h>

#include "policy/edit.h"
#include "policy/glob.h"
#include "policy/openshell/importer.h"
#include "runtime/lib/base/text.h"

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define FRAMES "WEBSOCKET_TEXT" /* OpenShell's method for a client's messages */

enum { COMPARED_MAX = 256 }; /* rules of a WebSocket endpoint that are compared with each other */

struct rule_reader {
	struct importer *importer;
	json_t *section;
	const char *scope; /* the endpoint's path */
	bool denies;
};

/* Writes the value that a rule becomes, unless it needs none. */
typedef int rule_speller(const struct rule_reader *reader, const struct node *rule,
			 struct buffer *line, struct error *err);

/* A matcher is a glob, or { any: [GLOB...] }. Yields a list of texts. */
static int read_matcher(const struct node *matcher, struct node *globs, struct error *err)
{
	*globs = matcher->kind == NODE_TEXT ?
			 (struct node){ .items = (struct node *)matcher, .count = 1 } :
		 matcher->kind == NODE_LIST ? *matcher :
					      tree_member(matcher, "any");
	if (globs->count == 0 || (matcher->kind == NODE_MAP && matcher->count != 1))
		return fail(err, ERR_INVALID,
			    "'%.100s' is neither a glob nor 'any' with a list of them",
			    matcher->key);
	for (const struct node *glob = NULL; tree_next(globs, &glob);) {
		if (glob->kind != NODE_TEXT)
			return fail(err, ERR_INVALID,
				    "'%.100s' has something other than a glob in it", matcher->key);
		if (glob_check_foreign(glob->text, err) < 0)
			return -1;
	}
	return 0;
}

static int constrain(struct buffer *line, const struct node *matcher, struct error *err)
{
	struct node globs;

	if (read_matcher(matcher, &globs, err) < 0)
		return -1;
	if (!*matcher->key || strchr(matcher->key, '*'))
		return fail(err, ERR_INVALID,
			    "the query key '%.100s' is empty, or would be read as a glob",
			    matcher->key);
	for (const struct node *glob = NULL; tree_next(&globs, &glob);) {
		buffer_add_byte(line, span_has(buffer_span(line), '?') ? '&' : '?');
		text_percent_encode(line, span_of(glob == globs.items ? matcher->key : ""), "");
		buffer_add_byte(line, '=');
		text_percent_encode(line, span_of(glob->text), "*");
		if (buffer_length(line) > EDIT_VALUE_BYTES_MAX)
			return fail(err, ERR_INVALID, "its query is too long; split it");
	}
	return 0;
}

static const char *whole_path(const char *path)
{
	return !*path || strcmp(path, "**") == 0 ? "/**" : path;
}

/* Whether `outer` matches every path that `inner` does, where that is plain to see. */
static bool covers(const char *outer, const char *inner)
{
	return strcmp(outer, inner) == 0 ||
	       (span_ends(span_of(outer), "/**") && strncmp(outer, inner, strlen(outer) - 2) == 0 &&
		!strstr(inner, "..") && !strcasestr(inner, "%2e"));
}

static int spell_request(const struct rule_reader *reader, const struct node *rule,
			 struct buffer *line, struct error *err)
{
	const char *method = tree_member(rule, "method").text,
		   *written = tree_member(rule, "path").text;
	const char *path = whole_path(written);
	struct node query = tree_member(rule, "query");

	if (!reader->denies && (!*method || !*written))
		return fail(err, ERR_INVALID, "it needs a 'method' and a 'path'");
	if (strcmp(method, FRAMES) == 0)
		return reader->denies ? fail(err, ERR_INVALID,
					     "Cordon does not read a WebSocket's messages") :
					0;
	if (strcmp(method, "*") != 0 && method[strspn(method, LETTERS)] != '\0')
		return fail(err, ERR_INVALID, "'%.100s' is not a method", method);
	if (*path != '/')
		return fail(err, ERR_INVALID, "the path '%.100s' does not start with '/'", path);
	if (glob_check_foreign(path, err) < 0)
		return -1;
	if (covers(path, reader->scope))
		path = reader->scope;
	else if (!reader->denies && !covers(reader->scope, path))
		return fail(err, ERR_INVALID,
			    "'%.100s' is not plainly within the endpoint's 'path'", path);
	buffer_printf(line, "%s %s", *method ? method : "*", path);
	for (const struct node *matcher = NULL; tree_next(&query, &matcher);)
		if (constrain(line, matcher, err) < 0)
			return -1;
	return 0;
}

static int add_word(struct buffer *line, const char *prefix, const char *word, struct error *err)
{
	if (!*word || strpbrk(word, " \t,="))
		return fail(err, ERR_INVALID, "'%.100s' is not one word", word);
	buffer_printf(line, "%s%s", prefix, word);
	return glob_check_foreign(word, err);
}

/* KIND [SUBJECT...] [name=NAME] */
static int spell_call(const struct rule_reader *reader, const char *kind, struct node subjects,
		      const char *name, struct buffer *line, struct error *err)
{
	struct node globs = { 0 };

	if (!*kind && !reader->denies)
		return fail(err, ERR_INVALID, "it names no operation type or method");
	if (add_word(line, "", *kind ? kind : "*", err) < 0 ||
	    (subjects.kind != NODE_NULL && read_matcher(&subjects, &globs, err) < 0))
		return -1;
	for (const struct node *glob = NULL; tree_next(&globs, &glob);)
		if (add_word(line, " ", glob->text, err) < 0)
			return -1;
	if (*name && add_word(line, " name=", name, err) < 0)
		return -1;
	return 0;
}

static int spell_operation(const struct rule_reader *reader, const struct node *rule,
			   struct buffer *line, struct error *err)
{
	struct node fields = tree_member(rule, "fields");

	fields.kind = fields.count > 0 ? fields.kind : NODE_NULL;
	return spell_call(reader, tree_member(rule, "operation_type").text, fields,
			  tree_member(rule, "operation_name").text, line, err);
}

static int spell_method(const struct rule_reader *reader, const struct node *rule,
			struct buffer *line, struct error *err)
{
	struct node tool = tree_member(rule, "tool"), parameters = tree_member(rule, "params");
	const char *method = tree_member(rule, "method").text;

	if (tool.kind == NODE_NULL && parameters.count == 1 &&
	    strcmp(parameters.items[0].key, "name") == 0)
		tool = parameters.items[0];
	else if (parameters.count > 0)
		return fail(err, ERR_INVALID, "of 'params', only a lone 'name' can be checked");
	return spell_call(reader, !*method && tool.kind != NODE_NULL ? "tools/call" : method, tool,
			  "", line, err);
}

static const struct dialect_row {
	const char *protocol;
	rule_speller *spell;
	struct field fields[4];
	const char *methods;    /* that carry its calls; NULL if it has none */
	const char *presets[3]; /* for each `access`: methods, or calls separated by spaces */
} dialects[] = {
	{ "rest",
	  spell_request,
	  { { "method", AS_TEXT }, { "path", AS_TEXT }, { "query", AS_MAP } },
	  NULL,
	  { "GET,OPTIONS", "GET,OPTIONS,POST,PUT,PATCH", "*" } },
	{ "websocket",
	  spell_request,
	  { { "method", AS_TEXT }, { "path", AS_TEXT }, { "query", AS_MAP } },
	  NULL,
	  { "GET", "GET", "*" } },
	{ "graphql",
	  spell_operation,
	  { { "operation_type", AS_TEXT }, { "operation_name", AS_TEXT }, { "fields", AS_LIST } },
	  "GET,POST",
	  { "query", "query mutation", "*" } },
	{ "mcp",
	  spell_method,
	  { { "method", AS_TEXT }, { "tool", AS_TEXT | AS_MAP }, { "params", AS_MAP } },
	  "GET,POST,DELETE",
	  { NULL, NULL, "*" } },
	{ "json-rpc",
	  spell_method,
	  { { "method", AS_TEXT }, { "params", AS_MAP } },
	  "POST",
	  { NULL, NULL, "*" } },
};

static void add_rule(const struct rule_reader *reader, const struct dialect_row *dialect,
		     const struct node *rule)
{
	auto_free char *key =
		xformat("%s%s", reader->denies ? "deny" : "allow", dialect->methods ? "_call" : "");
	auto_buffer struct buffer line = { 0 };
	struct error err;

	if (reader->importer->values > IMPORT_VALUES_MAX ||
	    !importer_expect_fields(reader->importer, rule, dialect->fields))
		return;

	int result = dialect->spell(reader, rule, &line, &err);
	if (result == 0 && buffer_length(&line) > 0)
		result = importer_add(reader->importer, reader->section, key, buffer_text(&line),
				      rule->line, &err);
	if (result < 0 && reader->denies)
		importer_refuse(reader->importer, rule->line,
				"without this deny rule the policy would be wider, so rewrite or "
				"remove it: %s",
				err.text);
	else if (result < 0)
		importer_note(reader->importer, rule->line, "the rule is left out: %s", err.text);
}

static void add_allow(const struct rule_reader *reader, struct span methods, unsigned line)
{
	auto_free char *rule = xformat("%.*s %s", SPAN_ARGS(methods), reader->scope);

	importer_need(reader->importer, reader->section, "allow", rule, line);
}

static void add_access(const struct rule_reader *reader, const struct dialect_row *dialect,
		       struct node access)
{
	int level = ACCESS_READ_ONLY;

	while (level < ACCESS_FULL && strcmp(access_name((enum access)level), access.text) != 0)
		level++;

	const char *preset = dialect->presets[level - ACCESS_READ_ONLY];
	if (!preset) {
		importer_note(reader->importer, access.line,
			      "'access: %s' is left out: it names no calls of %s", access.text,
			      dialect->protocol);
		return;
	}
	for (struct span rest = span_of(preset), word; span_next(&rest, " ", &word);) {
		auto_free char *call = span_dup(word);

		if (dialect->methods)
			importer_need(reader->importer, reader->section, "allow_call", call,
				      access.line);
		else if (dialect == dialects && strcmp(reader->scope, "/**") == 0)
			importer_need(reader->importer, reader->section, "access", access.text,
				      access.line);
		else
			add_allow(reader, word, access.line);
	}
}

static bool allows_messages(const struct node *rules, const char *path)
{
	for (const struct node *item = NULL; tree_next(rules, &item);) {
		struct node rule = tree_member(item, "allow");
		const char *method = tree_member(&rule, "method").text;

		if ((strcmp(method, FRAMES) == 0 || strcmp(method, "*") == 0) &&
		    tree_member(&rule, "query").count == 0 && *tree_member(&rule, "path").text &&
		    covers(whole_path(tree_member(&rule, "path").text), path))
			return true;
	}
	return false;
}

/* Cordon lets an upgraded connection carry anything, so OpenShell has to as well. */
static void add_upgrades(const struct rule_reader *reader, const struct node *endpoint,
			 bool is_websocket)
{
	struct node rules = tree_member(endpoint, "rules");
	const char *access = tree_member(endpoint, "access").text;
	bool is_free = is_websocket ?
			       strcmp(access, "read-only") != 0 && rules.count <= COMPARED_MAX :
			       strcmp(access, "full") == 0;

	for (const struct node *item = NULL; tree_next(&rules, &item);) {
		struct node rule = tree_member(item, "allow");

		is_free = is_free &&
			  allows_messages(&rules, whole_path(tree_member(&rule, "path").text));
	}
	if (is_free)
		importer_need(reader->importer, reader->section, "websocket", "yes",
			      endpoint->line);
	else if (is_websocket)
		importer_note(reader->importer, endpoint->line,
			      "upgrades are refused, since Cordon cannot hold messages to these "
			      "rules; 'websocket = yes' allows them all");
	else
		importer_note(
			reader->importer, endpoint->line,
			"a 'rest' endpoint takes no WebSocket without 'websocket = yes', and "
			"(wider) passes an encoded slash if the path is allowed read either way");
}

void import_rules(struct importer *importer, json_t *section, const struct node *endpoint)
{
	static const struct field wrapper[] = { { "allow", AS_MAP }, { 0 } };
	struct node protocol = tree_member(endpoint, "protocol"),
		    access = tree_member(endpoint, "access"), path = tree_member(endpoint, "path"),
		    rules = tree_member(endpoint, "rules"),
		    denials = tree_member(endpoint, "deny_rules");
	struct rule_reader reader = { importer, section, whole_path(path.text) };
	const struct dialect_row *dialect = dialects;
	struct error err;

	while (dialect < dialects + COUNT(dialects) - 1 &&
	       strcmp(dialect->protocol, protocol.text) != 0)
		dialect++;
	if (*reader.scope != '/' || glob_check_foreign(reader.scope, &err) < 0)
		importer_refuse(importer, path.line,
				"'%.100s' is not a path with only * and **; write it like /api/**",
				path.text);
	if (*access.text && rules.count > 0)
		importer_refuse(importer, access.line,
				"an endpoint takes either 'access' or 'rules'; keep one");
	if (dialect->methods) {
		importer_need(importer, section, "protocol", protocol.text, protocol.line);
		add_allow(&reader, span_of(dialect->methods), path.line);
	}
	if (strcmp(protocol.text, "mcp") == 0)
		importer_note(importer, protocol.line,
			      "wider: MCP's initialize, ping and notifications need no rule");
	if (*access.text)
		add_access(&reader, dialect, access);
	for (const struct node *item = NULL; tree_next(&rules, &item);) {
		struct node rule = tree_member(item, "allow");

		if (importer_expect_fields(importer, item, wrapper))
			add_rule(&reader, dialect, &rule);
	}
	if (!section_entries(section, dialect->methods ? "allow_call" : "allow") &&
	    !section_entries(section, "access"))
		importer_refuse(importer, endpoint->line,
				"the endpoint has no 'access' or rule that carries over; add one, "
				"or remove it");
	reader.denies = true;
	for (const struct node *rule = NULL; tree_next(&denials, &rule);)
		add_rule(&reader, dialect, rule);
	if (!dialect->methods)
		add_upgrades(&reader, endpoint, dialect != dialects);
}
