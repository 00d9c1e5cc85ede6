#include "tests/unit/support.h"

#include "policy/reader.h"

struct policy *policy_try(struct span text, struct strings *problems)
{
	struct policy_source source = { "p.ini", "/policies", "/home/user", text };
	json_auto_t *read = reader_read(&source, problems), *document = document_new();

	document_merge(document, read);
	return policy_compile(document, problems);
}

struct policy *policy_of(const char *text)
{
	auto_strings struct strings problems = { 0 };
	struct policy *policy = policy_try(span_of(text), &problems);

	expect(policy, "%s", problems.items[0]);
	return must(policy);
}

uint32_t random_below(uint32_t bound)
{
	static uint64_t state = 20240229;

	state = state * 6364136223846793005U + 1442695040888963407U;
	return bound ? (uint32_t)(state >> 33) % bound : 0;
}

void random_text(struct buffer *out, const char *const *pieces, uint32_t most)
{
	uint32_t count = 0;

	while (pieces[count])
		count++;
	for (uint32_t left = random_below(most + 1); left > 0; left--)
		buffer_add_text(out, pieces[random_below(count)]);
}
