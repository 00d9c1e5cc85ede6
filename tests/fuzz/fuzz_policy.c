/* Policies as INI, as the stored document, as the words that change one, and as learned. */
#include <string.h>

#include "policy/edit.h"
#include "policy/learn.h"
#include "policy/openshell/update.h"
#include "tests/fuzz/policies.h"

/* INI has no escapes, so a value with both kinds of quote can be written only if it needs none. */
static int refuse_unwritable(void *unused, const struct key *key, json_t *entry, struct error *err)
{
	struct span value = span_of(json_text(entry, "value"));
	bool needs_quotes = key->shape == SHAPE_WORDS || key->shape == SHAPE_ASSIGNMENTS ||
			    span_until(value, "#;") < value.length ||
			    !span_same(span_trim(value), value);

	return needs_quotes && span_has(value, '"') && span_has(value, '\'') ?
		       fail(err, 0, "unwritable") :
		       0;
}

static void check_rendering(json_t *document)
{
	auto_strings struct strings unwritable = { 0 };
	auto_buffer struct buffer written = { 0 };
	const char *heading;
	json_t *section;

	json_object_foreach(json_object_get(document, "sections"), heading, section)
		section_visit(heading, section, refuse_unwritable, NULL, &unwritable);
	document_render(&written, document);
	if (unwritable.count == 0)
		check_reads_back(document, buffer_span(&written));
}

static void read_ini(struct span input)
{
	auto_strings struct strings problems = { 0 };
	auto_policy struct policy *policy = policy_from_ini(input, &problems);

	check(!policy == (problems.count > 0));
	for (size_t i = 0; i < problems.count; i++)
		check(span_starts(span_of(problems.items[i]), "p.ini:"));
	if (policy) {
		check_policy(policy);
		check_rendering(policy->document);
	}
}

static void read_stored(struct span input)
{
	json_auto_t *document = json_loadb(input.data, input.length, 0, NULL);
	auto_policy struct policy *policy = NULL;
	struct error err;

	if (policy_from_stored(document, &policy, &err) == 0)
		check_policy(policy);
}

/* A choice of command, and then its words, a line each. */
static int change(json_t *document, struct span words)
{
	enum { ALLOW, REVOKE, ADD, REMOVE, ADD_ALLOW, ADD_DENY, COMMANDS };
	unsigned command = take_choice(&words, COMMANDS);
	auto_free char *target = span_dup(take_until(&words, '\n'));
	struct strings first = { &target, 1 }, none = { 0 };
	auto_strings struct strings rest = { 0 };
	struct update update = { command == ADD ? &first : &none,
				 command == REMOVE ? &first : &none,
				 command == ADD_ALLOW ? &first : &none,
				 command == ADD_DENY ? &first : &none, &rest };
	struct error err;

	while (words.length > 0)
		strings_adopt(&rest, span_dup(take_until(&words, '\n')));
	return command == ALLOW  ? edit_allow(document, target, NULL, &rest, &err) :
	       command == REVOKE ? edit_revoke(document, target, &err) :
				   update_apply(document, &update, &err);
}

static void read_changes(struct span input)
{
	json_auto_t *document = document_new();
	auto_strings struct strings problems = { 0 };

	for (struct span words; take_part(&input, &words);)
		if (change(document, words) < 0)
			return;

	auto_policy struct policy *policy = policy_compile(document, &problems);
	if (policy)
		check_policy(policy);
}

/* A journal's lines. Whatever they hold, what is learned loads, and has only [egress] sections. */
static void read_records(struct span input)
{
	json_auto_t *seen = json_object();
	auto_buffer struct buffer rules = { 0 };
	auto_strings struct strings problems = { 0 };

	while (input.length > 0) {
		struct span line = take_until(&input, '\n');
		json_auto_t *record = json_loadb(line.data, line.length, JSON_ALLOW_NUL, NULL);

		learn_record(seen, record);
	}

	auto_policy struct policy *empty = policy_empty();
	learn_render(&rules, seen, empty);

	json_auto_t *document = reader_read(
		&(struct policy_source){ "learned", "/", NULL, buffer_span(&rules) }, &problems);
	const char *heading;
	json_t *section;

	json_object_foreach(json_object_get(document, "sections"), heading, section)
		check(span_starts(span_of(heading), "egress "));
	check(problems.count == 0);
}

void fuzz_one(struct span input)
{
	PICK_PARSER(input, read_ini, read_stored, read_changes, read_records);
}
