#include "policy/decide.h"

#include <string.h>

#include "policy/glob.h"

static bool matches_host(const struct egress_section *section, const struct host *host)
{
	for (size_t i = 0; i < section->hosts.count; i++)
		if (host_pattern_matches(&section->hosts.items[i], host))
			return true;
	return false;
}

static bool matches_destination(const struct egress_section *section, const struct destination *to)
{
	for (size_t i = 0; i < section->ports.count; i++)
		if (to->port >= section->ports.items[i].first &&
		    to->port <= section->ports.items[i].last)
			return matches_host(section, &to->host);
	return false;
}

static bool matches_program(const struct egress_section *section, const struct strings *programs)
{
	for (size_t i = 0; i < section->binaries.count; i++) {
		const struct entry *binary = &section->binaries.items[i];

		for (size_t j = 0; j < programs->count; j++)
			if ((*binary->resolved &&
			     strcmp(binary->resolved, programs->items[j]) == 0) ||
			    glob_matches(span_of(binary->value), span_of(programs->items[j]), 0))
				return true;
	}
	return section->binaries.count == 0;
}

bool policy_names_host(const struct policy *policy, const struct host *host)
{
	for (size_t i = 0; i < policy->egress.count; i++)
		if (matches_host(&policy->egress.items[i], host))
			return true;
	return false;
}

bool policy_has_binary_rules(const struct policy *policy)
{
	for (size_t i = 0; i < policy->egress.count; i++)
		if (policy->egress.items[i].binaries.count > 0)
			return true;
	return false;
}

enum route policy_route(const struct policy *policy, const struct destination *to)
{
	for (size_t i = 0; i < policy->egress.count; i++)
		if (matches_destination(&policy->egress.items[i], to))
			return ROUTE_INSPECT;
	return !to->host.literal && (to->port == 80 || to->port == 443) ? ROUTE_EXPLAIN :
									  ROUTE_REFUSE;
}

/* One way to understand a request. It passes only if it passes in every way. */
struct view {
	const struct request *request;
	const char *method;
	enum reading reading;
};

/* What one section says by itself, before audit. */
static struct ruling judge(const struct egress_section *section, const struct view *view)
{
	const struct request *request = view->request;
	struct ruling ruling = { DECISION_DENY, REASON_NOT_ALLOWED, section, section->origin,
				 view->method };
	uint32_t method = method_bit(view->method);
	const char *allowed_by = NULL;

	for (size_t i = 0; i < section->deny.count; i++) {
		if (rule_denies(&section->deny.items[i], method, &request->target, view->reading)) {
			ruling.reason = REASON_DENY_RULE;
			ruling.origin = section->deny.items[i].origin;
			return ruling;
		}
	}
	if (section->access.origin)
		ruling.origin = section->access.origin;
	if (section->access.value >= access_needed(view->method))
		allowed_by = section->access.origin;
	for (size_t i = 0; !allowed_by && i < section->allow.count; i++)
		if (rule_allows(&section->allow.items[i], method, &request->target, view->reading))
			allowed_by = section->allow.items[i].origin;

	if (!matches_program(section, &request->to->programs)) {
		ruling.reason = REASON_OTHER_BINARY;
		ruling.origin = section->binaries.items[0].origin;
	} else if (allowed_by) {
		ruling = (struct ruling){ DECISION_ALLOW, REASON_ALLOWED, section, allowed_by,
					  view->method };
	}
	return ruling;
}

/* A plain allow beats one by audit, which beats a denial; the nearest miss explains the most. */
static int rank(const struct ruling *ruling)
{
	if (ruling->decision == DECISION_DENY)
		return (int)ruling->reason;
	return REASON_ALLOWED + (ruling->reason == REASON_ALLOWED ? 2 : 1);
}

static struct ruling decide_view(const struct policy *policy, const struct view *view)
{
	struct ruling best = { .method = view->method };

	for (size_t i = 0; i < policy->egress.count; i++) {
		const struct egress_section *section = &policy->egress.items[i];

		if (!matches_destination(section, view->request->to))
			continue;

		struct ruling ruling = judge(section, view);
		if (section->enforcement.value == ENFORCEMENT_AUDIT)
			ruling.decision = DECISION_ALLOW;
		else if (ruling.reason == REASON_DENY_RULE)
			return ruling;
		if (rank(&ruling) > rank(&best))
			best = ruling;
	}
	return best;
}

struct ruling policy_decide(const struct policy *policy, const struct request *request)
{
	struct ruling worst = { 0 };

	for (size_t i = 0; i <= request->overrides.count; i++) {
		for (int reading = 0; reading < READING_COUNT; reading++) {
			struct view view = { request,
					     i ? request->overrides.items[i - 1] : request->method,
					     (enum reading)reading };
			struct ruling ruling = decide_view(policy, &view);

			if (ruling.decision == DECISION_DENY)
				return ruling;
			if (!worst.section || rank(&ruling) < rank(&worst))
				worst = ruling;
		}
	}
	/* Nothing could be read after an upgrade, so audit does not soften this. */
	if (request->upgrade) {
		worst.decision = DECISION_DENY;
		worst.reason = REASON_UPGRADE;
	}
	return worst;
}

bool policy_admits_address(const struct egress_section *section, const struct host *host,
			   struct address address, bool is_this_machine)
{
	for (size_t i = 0; i < section->addresses.count; i++)
		if (address_equal(section->addresses.items[i], address))
			return true;
	if (section->addresses.count > 0)
		return false;
	if (address_classify(address) == ADDRESS_PUBLIC && !is_this_machine)
		return true;
	for (size_t i = 0; i < section->private_ranges.count; i++)
		if (range_contains(&section->private_ranges.items[i], address))
			return true;
	for (size_t i = 0; host->literal && i < section->hosts.count; i++) {
		const struct host_pattern *pattern = &section->hosts.items[i];

		if (pattern->kind == HOST_RANGE && range_is_explicit(&pattern->range) &&
		    range_contains(&pattern->range, address))
			return true;
	}
	return false;
}
