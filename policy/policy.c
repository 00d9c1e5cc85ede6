#include "policy/policy.h"

#include <string.h>

#include "policy/document.h"

enum { EXEC_TIMEOUT_DEFAULT_MS = 30 * 60 * 1000 };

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
	};

	return key->parse(&parsing, err);
}

static int finish_egress(struct arena *arena, struct egress_section *section, struct error *err)
{
	if (section->ports.count == 0) {
		*list_append(arena, &section->ports) = (struct port_range){ 80, 80 };
		*list_append(arena, &section->ports) = (struct port_range){ 443, 443 };
	}
	if (section->hosts.count == 0)
		return fail(err, 0, "[%s] names no host; add one, like 'host = api.example.com'",
			    section->heading);
	if (!section->access.origin && section->allow.count == 0)
		return fail(err, 0,
			    "[%s] allows nothing; add 'access = read-only', or a rule like "
			    "'allow = GET /api/**'",
			    section->heading);
	return 0;
}

static void compile_section(struct policy *policy, const char *heading, json_t *source,
			    struct strings *problems)
{
	struct compiling compiling = { &policy->arena, (char *)policy };
	struct egress_section *egress = NULL;
	struct error err;

	if (span_starts(span_of(heading), "egress ")) {
		egress = list_append(&policy->arena, &policy->egress);
		egress->heading = heading;
		egress->origin = json_text(source, "origin");
		compiling.target = (char *)egress;
	}
	section_visit(heading, source, compile_entry, &compiling, problems);

	/* A line that was refused may be the very one that the section would be said to lack. */
	if (egress && finish_egress(&policy->arena, egress, &err) < 0 &&
	    !json_object_get(source, "faulty"))
		problem_add(problems, egress->origin, &err);
}

struct policy *policy_compile(json_t *document, struct strings *problems)
{
	auto_policy struct policy *policy = xcalloc(1, sizeof(*policy));
	const char *heading;
	json_t *section;

	policy->document = json_incref(document);
	policy->exec_timeout_ms = EXEC_TIMEOUT_DEFAULT_MS;
	policy->stand_ins = (struct range){ address_from_v4(0xc6120000), 96 + 15 }; /* 198.18/15 */
	json_object_foreach(json_object_get(document, "sections"), heading, section)
		compile_section(policy, heading, section, problems);
	return problems->count == 0 ? take_pointer(&policy) : NULL;
}

int policy_from_stored(json_t *document, struct policy **ret_policy, struct error *err)
{
	auto_strings struct strings problems = { 0 };

	if (json_number(document, "version") != DOCUMENT_VERSION)
		return fail(err, 0,
			    "the stored policy is of version %u, and this Cordon reads "
			    "version %d; upgrade Cordon",
			    (unsigned)json_number(document, "version"), DOCUMENT_VERSION);
	*ret_policy = policy_compile(document, &problems);
	if (!*ret_policy)
		return fail(err, 0, "the stored policy needs a newer Cordon: %s",
			    problems.items[0]);
	return 0;
}

void policy_free(struct policy **policy)
{
	if (!*policy)
		return;
	json_decref((*policy)->document);
	arena_free(&(*policy)->arena);
	free(take_pointer(policy));
}

enum access access_needed(const char *method)
{
	uint32_t bit = method_bit(method);

	if (bit & (method_bit("GET") | method_bit("HEAD") | method_bit("OPTIONS")))
		return ACCESS_READ_ONLY;
	if (bit & (method_bit("POST") | method_bit("PUT") | method_bit("PATCH")))
		return ACCESS_READ_WRITE;
	return ACCESS_FULL;
}
