/* OpenShell's policies. What is imported is a sound policy, and its INI says the same. */
#include "policy/openshell/import.h"
#include "tests/fuzz/policies.h"

void fuzz_one(struct span input)
{
	struct policy_source source = { "p", .bytes = input };
	auto_strings struct strings notes = { 0 }, problems = { 0 };
	json_auto_t *document = import_read(&source, &notes, &problems);
	auto_buffer struct buffer written = { 0 };

	import_is_yaml(&source);
	if (problems.count > 0) {
		check(json_object_size(json_object_get(document, "sections")) == 0);
		return;
	}

	auto_policy struct policy *policy = policy_compile(document, &problems);
	check(policy);
	check(policy->read.count + policy->write.count + policy->secrets.count == 0 &&
	      policy->otherwise.value == OTHERWISE_DENY);
	for (size_t i = 0; i < policy->egress.count; i++)
		check(policy->egress.items[i].binaries.count > 0);
	check_policy(policy);
	import_render(&written, document, &notes);
	check_reads_back(document, buffer_span(&written));
	source.bytes = buffer_span(&written);
	check(!import_is_yaml(&source));
}
