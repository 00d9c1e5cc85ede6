#include "tests/fuzz/policies.h"

#include <stdio.h>
#include <string.h>

#include "policy/explain.h"

struct policy *policy_from_ini(struct span text, struct strings *problems)
{
	struct policy_source source = { "p.ini", "/policies", "/home/user", text };
	json_auto_t *read = reader_read(&source, problems), *document = document_new();

	document_merge(document, read);
	return policy_compile(document, problems);
}

static void add_rulings(struct buffer *out, const struct policy *policy)
{
	static const char *const requests[][3] = { { "GET", "a.test", "/" },
						   { "POST", "x.a.test", "/a/b%2Fc?k=v" },
						   { "DELETE", "10.0.0.1", "/a" } };

	for (size_t i = 0; i < COUNT(requests); i++) {
		auto_arena struct arena arena = { 0 };
		struct destination to = { .port = 443, { (char *[]){ "/usr/bin/curl", NULL }, 1 } };
		struct request request = { &to, requests[i][0] };
		struct error err;

		check(host_parse(span_of(requests[i][1]), &to.host) &&
		      target_parse(&arena, span_of(requests[i][2]), &request.target, &err) == 0);

		struct ruling ruling = policy_decide(policy, &request);
		auto_free char *why = explain_ruling(&ruling, &request),
			       *fix = explain_fix(&ruling, &request, "box");
		check(ruling.decision != DECISION_ALLOW || policy_names_host(policy, &to.host));
		buffer_printf(out, "%d %d %s %s\n", ruling.decision, policy_route(policy, &to), why,
			      fix);
	}
}

void check_policy(const struct policy *policy)
{
	auto_buffer struct buffer stored = { 0 }, before = { 0 }, after = { 0 };
	auto_policy struct policy *loaded = NULL;
	struct error err;

	json_write(&stored, policy->document, JSON_COMPACT);

	json_auto_t *document = json_loads(buffer_text(&stored), 0, NULL);
	check(policy_from_stored(document, &loaded, &err) == 0);
	add_rulings(&before, policy);
	add_rulings(&after, loaded);
	check_same(buffer_span(&before), buffer_span(&after));
}

static int add_value(void *out, const struct key *key, json_t *entry, struct error *err)
{
	buffer_printf(out, "%s=%s\n", key->name, json_text(entry, "value"));
	return 0;
}

static void add_values(struct buffer *out, json_t *document)
{
	auto_strings struct strings problems = { 0 };
	const char *heading;
	json_t *section;

	json_object_foreach(json_object_get(document, "sections"), heading, section) {
		if (json_object_size(json_object_get(section, "keys")) > 0)
			buffer_printf(out, "[%s]\n", heading);
		section_visit(heading, section, add_value, out, &problems);
	}
	check(problems.count == 0);
}

void check_reads_back(json_t *document, struct span written)
{
	auto_strings struct strings problems = { 0 };
	auto_buffer struct buffer before = { 0 }, after = { 0 };
	auto_policy struct policy *again = policy_from_ini(written, &problems);

	if (!again)
		fprintf(stderr, "%.*s\n%s\n", SPAN_ARGS(written), problems.items[0]);
	check(again);
	add_values(&before, document);
	add_values(&after, again->document);
	check_same(buffer_span(&before), buffer_span(&after));
}
