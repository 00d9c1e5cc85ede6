#include "policy/decide.h"

#include <string.h>

#include "policy/glob.h"

static bool matches_host(const struct egress_section *section, const struct host *host)
{
	return host_patterns_match(&section->hosts, host);
}

static bool is_blocked(const struct blocking *blocking, const struct host *host)
{
	return (blocking->blocks_all || host_patterns_match(&blocking->blocked, host)) &&
	       !host_patterns_match(&blocking->spared, host);
}

bool section_covers(const struct egress_section *section, const struct host *host, uint16_t port)
{
	return ports_contain(&section->ports, port) && matches_host(section, host);
}

static bool inspects(const struct egress_section *section, const struct destination *to)
{
	return section->protocol.value != PROTOCOL_TCP &&
	       section_covers(section, &to->host, to->port);
}

static bool matches_program(const struct egress_section *section, const struct strings *programs)
{
	for (size_t i = 0; i < section->binaries.count; i++) {
		const struct entry *binary = &section->binaries.items[i];

		if (strcmp(binary->value, "/**") == 0) /* whether or not the program is known */
			return true;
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
	if (is_blocked(&policy->blocking, host))
		return false;
	for (size_t i = 0; i < policy->egress.count; i++)
		if (matches_host(&policy->egress.items[i], host))
			return true;
	return policy->otherwise.value == OTHERWISE_OPEN;
}

const struct egress_section *policy_section_for_lookup(const struct policy *policy,
						       const struct host *name, bool of_service)
{
	const struct egress_section *found = NULL;
	struct host host = *name;
	struct span label, rest = span_of(name->text);

	if (is_blocked(&policy->blocking, name))
		return NULL;
	for (int labels = 0; !found; labels++) {
		for (size_t i = 0; i < policy->egress.count; i++)
			if (matches_host(&policy->egress.items[i], &host) &&
			    (!found || policy->egress.items[i].addresses.count > 0))
				found = &policy->egress.items[i];
		if (!of_service || labels == 2 || !span_starts(rest, "_") ||
		    !span_split(rest, '.', &label, &rest) || !host_parse(rest, &host))
			break;
	}
	return !found && policy->otherwise.value == OTHERWISE_OPEN ? &policy->anywhere : found;
}

bool policy_has_binary_rules(const struct policy *policy)
{
	for (size_t i = 0; i < policy->egress.count; i++)
		if (policy->egress.items[i].binaries.count > 0)
			return true;
	return false;
}

/* A plain allow beats one by audit, which beats a denial; the nearest miss explains the most. */
static int rank(const struct ruling *ruling)
{
	if (ruling->decision != DECISION_ALLOW)
		return (int)ruling->reason;
	return REASON_ALLOWED + (ruling->reason == REASON_ALLOWED ? 2 : 1);
}

/* Of two that allow, one that says where the host is will be able to dial it. */
static bool outranks(const struct ruling *ruling, const struct ruling *best)
{
	const struct egress_section *section = ruling->section;

	if (rank(ruling) != rank(best) || ruling->decision != DECISION_ALLOW)
		return rank(ruling) > rank(best);
	return section->addresses.count > 0 ||
	       (section->has_own_ranges && best->section && best->section->addresses.count == 0);
}

/*
 * What `default` makes of a denial that no deny rule gave. It grants no address that is not public,
 * beyond [network]'s `private`.
 */
static struct ruling apply_default(const struct policy *policy, struct ruling ruling)
{
	bool opens =
		policy->otherwise.value == OTHERWISE_OPEN && ruling.reason == REASON_NO_SECTION;

	if (ruling.decision == DECISION_ALLOW ||
	    (!opens && policy->otherwise.value != OTHERWISE_ASK))
		return ruling;
	ruling.decision = opens ? DECISION_ALLOW : DECISION_ASK;
	ruling.reason = opens ? REASON_ALLOWED : ruling.reason;
	if (!ruling.section) {
		ruling.section = &policy->anywhere;
		ruling.origin = policy->otherwise.origin;
	}
	return ruling;
}

struct ruling policy_decide_tcp(const struct policy *policy, const struct destination *to)
{
	struct ruling best = { 0 };

	if (is_blocked(&policy->blocking, &to->host))
		return (struct ruling){ .is_blocked = true };
	for (size_t i = 0; i < policy->egress.count; i++) {
		const struct egress_section *section = &policy->egress.items[i];
		struct ruling ruling = { DECISION_ALLOW, REASON_ALLOWED, section, section->origin };

		if (inspects(section, to))
			return (struct ruling){ 0 };
		if (!section_covers(section, &to->host, to->port))
			continue;
		if (!matches_program(section, &to->programs)) {
			ruling.decision = section->enforcement.value == ENFORCEMENT_AUDIT ?
						  DECISION_ALLOW :
						  DECISION_DENY;
			ruling.reason = REASON_OTHER_BINARY;
			ruling.origin = section->binaries.items[0].origin;
		}
		if (outranks(&ruling, &best))
			best = ruling;
	}
	return apply_default(policy, best);
}

enum route policy_route(const struct policy *policy, const struct destination *to)
{
	bool is_web = !to->host.literal && (to->port == 80 || to->port == 443);

	for (size_t i = 0; i < policy->egress.count; i++)
		if (inspects(&policy->egress.items[i], to))
			return ROUTE_INSPECT;

	struct ruling ruling = policy_decide_tcp(policy, to);
	if (ruling.decision == DECISION_DENY)
		return is_web && !policy->real_answers.value ? ROUTE_EXPLAIN : ROUTE_REFUSE;
	return is_web && ruling.section->protocol.value != PROTOCOL_TCP ? ROUTE_INSPECT :
									  ROUTE_SPLICE;
}

/* One way to understand a request. It passes only if it passes in every way. */
struct view {
	const struct request *request;
	const char *method;
	const struct target *target;
	enum reading reading;
};

/* The origin of the first rule that matches, or NULL. */
static const char *first_match(const struct rules *rules, bool denying, uint32_t methods,
			       const struct view *view)
{
	const struct rule *rule = rules_find(rules, denying, methods, view->target, view->reading);

	return rule ? rule->origin : NULL;
}

static enum dialect dialect_of(const struct egress_section *section)
{
	return section->protocol.value == PROTOCOL_GRAPHQL ? DIALECT_GRAPHQL : DIALECT_RPC;
}

/* Whether the request may be for the section's endpoint, by any method and in any spelling. */
static bool reads_body(const struct egress_section *section, const struct view *view)
{
	return section->protocol.value > PROTOCOL_TCP &&
	       (section->access.origin || first_match(&section->allow, true, UINT32_MAX, view));
}

unsigned policy_dialects(const struct policy *policy, const struct request *request)
{
	unsigned dialects = 0;

	for (size_t i = 0; i < policy->egress.count; i++) {
		const struct egress_section *section = &policy->egress.items[i];

		for (int reading = 0;
		     section->protocol.value > PROTOCOL_TCP && reading < READING_COUNT; reading++)
			if (inspects(section, request->to) &&
			    reads_body(section, &(struct view){ request, NULL, &request->target,
								(enum reading)reading }))
				dialects |= 1U << dialect_of(section);
	}
	return dialects;
}

static const char *first_call_match(const struct call_rules *rules, const struct call *call,
				    bool denying)
{
	for (size_t i = 0; i < rules->count; i++)
		if (call_rule_matches(&rules->items[i], call, denying))
			return rules->items[i].origin;
	return NULL;
}

/* No MCP session can begin or go on without these. */
static bool is_mcp_upkeep(const struct egress_section *section, const struct call *call)
{
	struct span method = span_of(call->kind);

	return section->protocol.value == PROTOCOL_MCP &&
	       (span_is(method, "initialize") || span_is(method, "ping") ||
		span_starts(method, "notifications/"));
}

/* What cannot be read, a WebSocket's frames included, could be hiding any call. */
static void judge_calls(const struct egress_section *section, const struct request *request,
			struct ruling *ruling)
{
	const struct calls *calls = &request->calls[dialect_of(section)];
	struct ruling refusal = { DECISION_DENY,   REASON_DENY_RULE, section,
				  section->origin, ruling->method,   calls };

	if (!calls->understood || request->is_websocket) {
		refusal.reason = section->deny_calls.count > 0 ? REASON_DENY_RULE : REASON_CALL;
		*ruling = refusal;
		return;
	}
	for (size_t i = 0; i < calls->count && ruling->reason != REASON_DENY_RULE; i++) {
		const struct call *call = refusal.call = &calls->items[i];
		const char *denied_by = first_call_match(&section->deny_calls, call, true);

		if (denied_by) {
			*ruling = refusal;
			ruling->origin = denied_by;
		} else if (ruling->reason != REASON_CALL && !is_mcp_upkeep(section, call) &&
			   !first_call_match(&section->allow_calls, call, false)) {
			*ruling = refusal;
			ruling->reason = REASON_CALL;
		}
	}
}

/* What one section says by itself, before audit. */
static struct ruling judge(const struct egress_section *section, const struct view *view)
{
	const struct request *request = view->request;
	uint32_t method = method_bit(view->method);
	const char *denied_by = first_match(&section->deny, true, method, view);
	const char *allowed_by = section->access.value >= access_needed(view->method) ?
					 section->access.origin :
					 first_match(&section->allow, false, method, view);
	struct ruling ruling = { DECISION_DENY, REASON_NOT_ALLOWED, section,
				 section->access.origin ? section->access.origin : section->origin,
				 view->method };

	if (denied_by) {
		ruling.reason = REASON_DENY_RULE;
		ruling.origin = denied_by;
		return ruling;
	}
	if (!matches_program(section, &request->to->programs)) {
		ruling.reason = REASON_OTHER_BINARY;
		ruling.origin = section->binaries.items[0].origin;
	} else if (allowed_by && request->is_websocket && !section->websocket.value) {
		ruling.reason = REASON_UPGRADE;
	} else if (allowed_by) {
		ruling = (struct ruling){ DECISION_ALLOW, REASON_ALLOWED, section, allowed_by,
					  view->method };
	}
	if (reads_body(section, view))
		judge_calls(section, request, &ruling);
	return ruling;
}

static struct ruling audit(const struct egress_section *section, const struct view *view,
			   struct ruling ruling)
{
	if (section->enforcement.value == ENFORCEMENT_AUDIT_REQUESTS &&
	    !matches_program(section, &view->request->to->programs))
		return (struct ruling){ DECISION_DENY, REASON_OTHER_BINARY, section,
					section->binaries.items[0].origin, view->method };
	ruling.decision = DECISION_ALLOW;
	return ruling;
}

/*
 * Once an endpoint's call rules have refused a call, a section that sees only the path cannot pass
 * it.
 */
static struct ruling decide_view(const struct policy *policy, const struct view *view)
{
	struct ruling best = { .method = view->method }, best_on_calls = best;

	for (size_t i = 0; i < policy->egress.count; i++) {
		const struct egress_section *section = &policy->egress.items[i];

		if (!inspects(section, view->request->to))
			continue;

		struct ruling ruling = judge(section, view);
		if (section->enforcement.value != ENFORCEMENT_ENFORCE)
			ruling = audit(section, view, ruling);
		else if (ruling.reason == REASON_DENY_RULE)
			return ruling;
		if (outranks(&ruling, &best))
			best = ruling;
		if (section->protocol.value > PROTOCOL_TCP &&
		    !(section->yields.value && ruling.decision == DECISION_DENY) &&
		    outranks(&ruling, &best_on_calls))
			best_on_calls = ruling;
	}

	bool call_refused =
		best_on_calls.decision == DECISION_DENY && best_on_calls.reason == REASON_CALL;
	return apply_default(policy, call_refused ? best_on_calls : best);
}

/* Without an escape on either side, all readings are the same. */
static int readings_of(const struct policy *policy, const struct target *target)
{
	return policy->has_escapes || strchr(target->path, '%') ? READING_COUNT : 1;
}

struct ruling policy_decide(const struct policy *policy, const struct request *request)
{
	struct ruling worst = { 0 };

	if (is_blocked(&policy->blocking, &request->to->host))
		return (struct ruling){ .method = request->method, .is_blocked = true };
	for (size_t i = 0; i < (request->overrides.count + 1) * (request->spellings.count + 1);
	     i++) {
		size_t method = i % (request->overrides.count + 1),
		       spelling = i / (request->overrides.count + 1);
		struct view view = {
			request, method ? request->overrides.items[method - 1] : request->method,
			spelling ? &request->spellings.items[spelling - 1] : &request->target
		};

		for (int reading = 0; reading < readings_of(policy, view.target); reading++) {
			view.reading = (enum reading)reading;

			struct ruling ruling = decide_view(policy, &view);
			if (ruling.decision == DECISION_DENY)
				return ruling;
			if (!worst.section || rank(&ruling) < rank(&worst))
				worst = ruling;
		}
	}
	return worst;
}

static bool is_plainly_allowed(const struct policy *policy, const struct request *request)
{
	struct ruling ruling = policy_decide(policy, request);

	return ruling.decision == DECISION_ALLOW && ruling.reason == REASON_ALLOWED;
}

int policy_read_target(const struct policy *policy, struct arena *arena, struct span text,
		       struct request *request, struct span *ret_sent, struct error *err)
{
	struct target *normal = &request->target,
		      *others = arena_alloc(arena, TARGET_SPELLINGS * sizeof(*others));
	struct span path = span_first(text, span_until(text, "?"));
	bool has_normal = target_parse(arena, text, normal, err) == 0;

	*ret_sent = text;
	if (has_normal && span_is(path, normal->path))
		return 0;
	if (!has_normal && target_any(arena, text, normal, err) < 0)
		return -1;
	if (!has_normal)
		return is_plainly_allowed(policy, request) ? 0 : -1;

	request->spellings.items = others;
	request->spellings.count = TARGET_SPELLINGS;
	if (!target_spell(arena, path, normal->query, others))
		request->spellings.count = target_any(arena, text, others, err) == 0;
	if (is_plainly_allowed(policy, request))
		return 0;

	auto_free char *whole =
		xformat("%s%.*s", normal->path, SPAN_ARGS(span_after(text, path.length)));
	request->spellings.count = 0;
	*ret_sent = span_of(arena_copy_text(arena, whole));
	return 0;
}

bool policy_admits_address(const struct egress_section *section, const struct host *host,
			   struct address address, bool is_this_machine)
{
	const struct blocking *blocking = section->blocking;

	if (blocking && blocking->blocked.count > 0 &&
	    !host_patterns_match(&blocking->spared, host)) {
		struct host literal = host_from_address(address);

		if (is_blocked(blocking, &literal))
			return false;
	}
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
