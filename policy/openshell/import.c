#include "policy/openshell/import.h"

#include <string.h>

#include "policy/decode.h"
#include "policy/edit.h"
#include "policy/glob.h"
#include "policy/openshell/importer.h"
#include "runtime/lib/base/text.h"

static const struct field top_fields[] = {
	{ "version", AS_TEXT },
	{ "preset", AS_MAP }, /* NemoClaw's name and description, in place of a version */
	{ "filesystem_policy", AS_MAP },
	{ "landlock", AS_MAP },
	{ "process", AS_MAP },
	{ "network_policies", AS_MAP },
	{ "network_middlewares", AS_MAP | AS_LIST },
	{ 0 },
};

bool import_is_yaml(const struct policy_source *source)
{
	struct span name = span_of(source->name), line;
	auto_buffer struct buffer text = { 0 };
	struct error ignored; /* the reader says it */

	decode_text(&text, source->bytes, &ignored);
	for (struct span rest = buffer_span(&text); span_next(&rest, "\r\n", &line);) {
		line = span_trim(line);
		if (line.length == 0 || span_while(line, "#;") > 0)
			continue;
		if (span_starts(line, "[") || span_ends(name, ".ini"))
			return false;
		for (const struct field *field = top_fields; field->name; field++)
			if (span_is(span_trim(span_first(line, span_until(line, ":"))),
				    field->name))
				return true;
		return span_while(line, "-%{\"") > 0 || span_ends(name, ".yaml") ||
		       span_ends(name, ".yml");
	}
	return false;
}

static void note_paths(struct importer *importer, const struct node *paths)
{
	enum { SHOWN_BYTES = 400 };
	auto_buffer struct buffer listed = { 0 };

	for (const struct node *path = NULL; tree_next(paths, &path);)
		if (importer_expect(importer, path, AS_TEXT))
			buffer_printf(&listed, " %s", path->text);
	if (paths->count > 0)
		importer_note(importer, paths->line,
			      "'%s' names paths in OpenShell's image, so nothing of the host is "
			      "granted for:%.*s%s",
			      paths->key, SHOWN_BYTES, buffer_text(&listed),
			      buffer_length(&listed) > SHOWN_BYTES ? "..." : "");
}

static void read_filesystem(struct importer *importer, struct node filesystem)
{
	static const struct field fields[] = { { "include_workdir", AS_TEXT },
					       { "read_only", AS_LIST },
					       { "read_write", AS_LIST },
					       { 0 } };

	if (!importer_expect_fields(importer, &filesystem, fields) || filesystem.count == 0)
		return;
	importer_note(importer, filesystem.line,
		      "wider: whatever 'filesystem_policy' says, the system's programs can be "
		      "read, and /workspace (/sandbox), the home and /tmp written");
	for (const struct node *item = NULL; tree_next(&filesystem, &item);)
		note_paths(importer, item);
}

static void read_confinement(struct importer *importer, struct node landlock, struct node process)
{
	static const struct field landlock_fields[] = { { "compatibility", AS_TEXT }, { 0 } };
	static const struct field process_fields[] = { { "run_as_user", AS_TEXT },
						       { "run_as_group", AS_TEXT },
						       { 0 } };
	struct node mode = tree_member(&landlock, "compatibility");

	if (importer_expect_fields(importer, &landlock, landlock_fields) && *mode.text &&
	    strcmp(mode.text, "hard_requirement") != 0)
		importer_note(importer, mode.line,
			      "'%.100s' does not carry over: Landlock is required, unless you add "
			      "'waive = landlock'",
			      mode.text);
	if (!importer_expect_fields(importer, &process, process_fields))
		return;
	for (const struct node *item = NULL; tree_next(&process, &item);)
		if (*item->text && strcmp(item->text, "sandbox") != 0)
			importer_note(
				importer, item->line,
				"'%s: %.100s' does not carry over: a sandbox has one user, with no "
				"capabilities",
				item->key, item->text);
}

static void read_policy(struct importer *importer, const struct node *policy)
{
	static const struct field fields[] = {
		{ "name", AS_TEXT }, { "endpoints", AS_LIST }, { "binaries", AS_LIST }, { 0 }
	};
	struct node endpoints = tree_member(policy, "endpoints");

	if (!importer_expect_fields(importer, policy, fields))
		return;
	/* A section with no `binary` would be for every program. */
	if (tree_member(policy, "binaries").count == 0 || endpoints.count == 0) {
		importer_note(importer, policy->line,
			      "'%.100s' is left out: with no %s it allows nothing; add %s",
			      policy->key, endpoints.count ? "binaries" : "endpoints",
			      endpoints.count ? "the path \"/**\" for any program" : "some");
		return;
	}
	for (const struct node *endpoint = NULL; tree_next(&endpoints, &endpoint);) {
		if (importer->endpoints++ < IMPORT_ENDPOINTS_MAX)
			import_endpoint(importer, policy, endpoint);
		else
			importer_refuse(importer, policy->line,
					"the policy has over %d endpoints; split it",
					IMPORT_ENDPOINTS_MAX);
	}
}

/* Two globs are taken to. */
static bool share_a_program(const struct egress_section *a, const struct egress_section *b)
{
	for (size_t i = 0; i < a->binaries.count; i++)
		for (size_t j = 0; j < b->binaries.count; j++) {
			const char *one = a->binaries.items[i].value,
				   *other = b->binaries.items[j].value;

			if ((strchr(one, '*') && strchr(other, '*')) ||
			    glob_matches(span_of(one), span_of(other), 0) ||
			    glob_matches(span_of(other), span_of(one), 0))
				return true;
		}
	return false;
}

/* For a section that allows every request. False if it has no protocol and would lift rules. */
static bool may_stay(struct importer *importer, const struct policy *policy,
		     const struct egress_section *open)
{
	bool is_raw = open->protocol.value == PROTOCOL_TCP;
	bool is_audited = open->enforcement.value != ENFORCEMENT_ENFORCE;
	unsigned line = (unsigned)strtoul(strrchr(open->origin, ':') + 1, NULL, 10);
	const struct egress_section *met = NULL;

	for (size_t i = 0; i < policy->egress.count; i++) {
		const struct egress_section *other = &policy->egress.items[i];
		bool has_rules = other->enforcement.value == ENFORCEMENT_ENFORCE &&
				 !json_object_get(importer->unchecked, other->heading);

		if (other->protocol.value == PROTOCOL_TCP || !(is_raw || has_rules) ||
		    !edit_sections_overlap(open, other))
			continue;
		met = other;
		if (!is_raw && !is_audited && share_a_program(open, other)) {
			importer_note(importer, line,
				      "[%s] is left out: it would lift the rules of [%s] for the "
				      "same program; give it 'protocol: rest' and an 'access'",
				      open->heading, other->heading);
			return false;
		}
	}
	if (met && is_raw)
		importer_note(importer, line,
			      "[%s] allows nothing where [%s] has the connection inspected",
			      open->heading, met->heading);
	else if (met)
		importer_note(importer, line,
			      "wider: the programs of [%s], and any that they start, are held only "
			      "to the denials of [%s]",
			      open->heading, met->heading);
	return true;
}

static void settle_overlaps(struct importer *importer)
{
	json_auto_t *copy = must(json_deep_copy(importer->document));
	auto_policy struct policy *policy = policy_compile(copy, importer->problems);

	for (size_t i = 0; policy && i < policy->egress.count; i++) {
		const struct egress_section *section = &policy->egress.items[i];

		if ((section->protocol.value == PROTOCOL_TCP ||
		     section->enforcement.value != ENFORCEMENT_ENFORCE ||
		     json_object_get(importer->unchecked, section->heading)) &&
		    !may_stay(importer, policy, section))
			json_object_del(document_sections(importer->document), section->heading);
	}
}

static void read_top(struct importer *importer, const struct node *root)
{
	struct node version = tree_member(root, "version"),
		    policies = tree_member(root, "network_policies"),
		    middlewares = tree_member(root, "network_middlewares");
	auto_free char *origin = xformat("%s:%u", importer->name, version.line);

	if (root->kind != NODE_MAP ||
	    (*version.text ? strcmp(version.text, "1") != 0 : policies.count == 0)) {
		importer_refuse(importer, version.line,
				"this is not an OpenShell policy of version 1; such a one has the "
				"line 'version: 1'");
		return;
	}
	section_add(document_section(importer->document, "policy", origin), "version", span_of("1"),
		    origin);
	importer_expect_fields(importer, root, top_fields);
	if (middlewares.count > 0)
		importer_refuse(importer, middlewares.line,
				"Cordon has no 'network_middlewares', so what they refuse would "
				"pass; remove them to go without");
	read_filesystem(importer, tree_member(root, "filesystem_policy"));
	read_confinement(importer, tree_member(root, "landlock"), tree_member(root, "process"));
	for (const struct node *policy = NULL; tree_next(&policies, &policy);)
		if (policy->key)
			read_policy(importer, policy);
	if (importer->problems->count == 0)
		settle_overlaps(importer);
}

static void list_notes(const struct importer *importer, struct strings *notes)
{
	enum { LINES_SHOWN = 20 };
	const json_t *lines;
	const char *text;

	json_object_foreach(importer->notes, text, lines) {
		size_t count = json_array_size(lines);
		struct buffer note = { 0 };

		buffer_printf(&note, "%s:%d: %s", importer->name,
			      (int)json_integer_value(json_array_get(lines, 0)), text);
		for (size_t i = 1; i < smaller(count, LINES_SHOWN); i++)
			buffer_printf(&note, "%s%d", i == 1 ? " (also line " : ", ",
				      (int)json_integer_value(json_array_get(lines, i)));
		buffer_add_text(&note, count > LINES_SHOWN ? ", ...)" : count > 1 ? ")" : "");
		strings_adopt(notes, buffer_take_text(&note));
	}
}

json_t *import_read(const struct policy_source *source, struct strings *notes,
		    struct strings *problems)
{
	json_auto_t *noted = must(json_object()), *unchecked = must(json_object());
	struct importer importer = { source->name, document_new(), noted, problems,
				     .unchecked = unchecked };
	auto_buffer struct buffer text = { 0 };
	struct node root = { .line = 1 };
	struct error err;

	if (decode_text(&text, source->bytes, &err) < 0 ||
	    tree_read(&importer.arena, buffer_span(&text), &root, &err) < 0)
		importer_refuse(&importer, root.line, "%s", err.text);
	else
		read_top(&importer, &root);
	list_notes(&importer, notes);
	problems_sort(notes);
	problems_sort(problems);
	arena_free(&importer.arena);
	if (problems->count > 0) /* half a section could allow more than the whole */
		json_object_clear(document_sections(importer.document));
	return importer.document;
}

void import_render(struct buffer *out, json_t *document, const struct strings *notes)
{
	enum { COMMENT_BYTES_MAX = 2000 }; /* escaping makes it four times as long at most */

	for (size_t i = 0; i < notes->count; i++) {
		buffer_add_text(out, "# ");
		text_escape(out, span_first(span_of(notes->items[i]), COMMENT_BYTES_MAX));
		buffer_add_text(out, i + 1 < notes->count ? "\n" : "\n\n");
	}
	document_render(out, document);
}
