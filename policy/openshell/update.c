#include "policy/openshell/update.h"

#include <string.h>

#include "policy/edit.h"
#include "policy/glob.h"

#define UPDATED "cordon policy update"

struct endpoint {
	char *target; /* HOST:PORT */
	char *name;   /* the host as it was written, without brackets */
	struct host_pattern host;
	uint16_t port;
	struct span rest;      /* what follows the port */
	bool has_rest;         /* a colon does, even with nothing after it */
	struct policy *before; /* of a copy of the document */
	struct arena arena;
};

static void endpoint_free(struct endpoint *endpoint)
{
	policy_free(&endpoint->before);
	arena_free(&endpoint->arena);
}

static int read_endpoint(json_t *document, const char *text, struct endpoint *endpoint,
			 struct error *err)
{
	struct span whole = span_of(text), rest = whole, host, port;
	json_auto_t *copy = must(json_deep_copy(document));
	uint64_t number;

	if (span_starts(whole, "[") && span_split(span_after(whole, 1), ']', &host, &rest))
		rest = span_after(rest, span_starts(rest, ":"));
	else
		span_split(whole, ':', &host, &rest);
	endpoint->has_rest = span_split(rest, ':', &port, &endpoint->rest);
	if (!span_to_number(port, UINT16_MAX, &number) || number == 0)
		return fail(err, ERR_INVALID,
			    "it does not start with HOST:PORT; write it like api.example.com:443");
	endpoint->port = (uint16_t)number;
	endpoint->name = arena_copy(&endpoint->arena, host.data, host.length);
	endpoint->target = arena_copy(&endpoint->arena, text,
				      whole.length - endpoint->rest.length - endpoint->has_rest);
	if (host_pattern_parse(&endpoint->arena, endpoint->name, &endpoint->host, err) < 0)
		return -1;
	return policy_from_stored(copy, &endpoint->before, err);
}

static bool is_inspected_by(const struct endpoint *endpoint, const struct egress_section *section)
{
	bool has_host = false;

	for (size_t i = 0; i < section->hosts.count; i++)
		has_host |= host_pattern_includes(&section->hosts.items[i], &endpoint->host);
	return has_host && ports_contain(&section->ports, endpoint->port) &&
	       section->protocol.value != PROTOCOL_TCP;
}

/* With neither access nor protocol, as an import has it. */
static int choose_unchecked(const struct endpoint *endpoint, struct strings *settings,
			    struct error *err)
{
	struct port_range port = { endpoint->port, endpoint->port };
	struct egress_section wanted = { .hosts = { (struct host_pattern *)&endpoint->host, 1 },
					 .ports = { &port, 1 } };

	for (size_t i = 0; i < endpoint->before->egress.count; i++) {
		const struct egress_section *section = &endpoint->before->egress.items[i];

		if (section->protocol.value != PROTOCOL_TCP &&
		    section->access.value != ACCESS_FULL && edit_sections_overlap(section, &wanted))
			return fail(
				err, ERR_DENIED,
				"it would lift the rules of [%s]; name the access, like %s:full",
				section->heading, endpoint->target);
	}
	if (endpoint->port != 80 && endpoint->port != 443) {
		strings_add(settings, "protocol=tcp");
		return 0;
	}
	strings_add(settings, "access=full");
	strings_add(settings, "websocket=yes");
	return 0;
}

static int choose_settings(const struct endpoint *endpoint, struct strings *settings,
			   struct error *err)
{
	struct span access, protocol, enforcement;

	span_split(endpoint->rest, ':', &access, &protocol);
	span_split(protocol, ':', &protocol, &enforcement);
	if (span_is(enforcement, "audit"))
		strings_add(settings, "enforcement=audit-requests");
	else if (span_is(enforcement, "enforce"))
		strings_add(settings, "enforcement=enforce");
	else if (enforcement.length > 0)
		return fail(err, ERR_INVALID,
			    "'%.*s' is not an enforcement; write enforce or audit",
			    SPAN_ARGS(enforcement));
	if (access.length == 0 && protocol.length == 0 && endpoint->has_rest)
		return fail(err, ERR_INVALID,
			    "its access is empty; write read-only, read-write or full, or just %s "
			    "to allow everything",
			    endpoint->target);
	if (access.length == 0 && protocol.length == 0)
		return choose_unchecked(endpoint, settings, err);
	if (span_is(protocol, "tcp") && access.length == 0) {
		strings_add(settings, "protocol=tcp");
		return 0;
	}
	if (protocol.length > 0 && !span_is(protocol, "rest") && !span_is(protocol, "websocket"))
		return fail(err, ERR_INVALID,
			    "no access can be enforced for '%.*s' here; write rest, websocket, or "
			    "tcp with no access, and put rules on calls in a policy file",
			    SPAN_ARGS(protocol));
	if (access.length == 0 || span_until(access, ", ") < access.length)
		return fail(
			err, ERR_INVALID,
			"an inspected endpoint needs one access: read-only, read-write or full");
	if (span_is(protocol, "websocket") && span_is(access, "read-only"))
		return fail(err, ERR_INVALID,
			    "Cordon cannot keep a WebSocket from sending; write read-write to "
			    "allow that");
	if (span_is(protocol, "websocket")) {
		strings_add(settings, "websocket=yes");
		access =
			span_is(access, "read-write") ? span_of("read-only") : access; /* no POST */
	}
	strings_adopt(settings, xformat("access=%.*s", SPAN_ARGS(access)));
	return 0;
}

static int add_endpoint(json_t *document, const struct endpoint *endpoint,
			const struct update *update, struct error *err)
{
	auto_strings struct strings settings = { 0 };

	for (size_t i = 0; i < update->binaries->count; i++)
		strings_adopt(&settings, xformat("binary=%s", update->binaries->items[i]));
	return choose_settings(endpoint, &settings, err) < 0 ?
		       -1 :
		       edit_allow(document, endpoint->target, update->rule_name, &settings, err);
}

static int remove_endpoint(json_t *document, const struct endpoint *endpoint,
			   const struct update *update, struct error *err)
{
	if (endpoint->rest.length > 0)
		return fail(err, ERR_INVALID, "it takes nothing after the port; write %s",
			    endpoint->target);
	return edit_revoke(document, endpoint->target, err);
}

static bool is_exactly(const struct endpoint *endpoint, const struct egress_section *section)
{
	return section->hosts.count == 1 && section->ports.count == 1 &&
	       section->ports.items[0].first == section->ports.items[0].last &&
	       host_pattern_includes(&endpoint->host, section->hosts.items);
}

/* A section that also covers other hosts or ports gets a copy for this endpoint alone. */
static json_t *section_for(json_t *document, const struct endpoint *endpoint,
			   const struct egress_section *section)
{
	json_t *sections = document_sections(document),
	       *source = json_object_get(sections, section->heading);
	auto_free char *part = edit_part_heading(section->heading, endpoint->name),
		       *port = xformat("%u", endpoint->port),
		       *heading = xformat("%s port %s", part, port);

	if (is_exactly(endpoint, section))
		return source;
	if (json_object_get(sections, heading))
		return json_object_get(sections, heading);

	json_t *copy = must(json_deep_copy(source));
	json_array_clear(section_entries(copy, "host"));
	json_array_clear(section_entries(copy, "port"));
	section_add(copy, "host", span_of(endpoint->name), UPDATED);
	section_add(copy, "port", span_of(port), UPDATED);
	json_object_set_new(sections, heading, copy);
	return copy;
}

static bool names_programs(const struct egress_section *section, const struct strings *programs)
{
	auto_strings struct strings own = { 0 };

	entries_values(&section->binaries, &own);
	for (size_t i = 0; i < programs->count; i++)
		if (!strings_contain(&own, programs->items[i]))
			return false;
	return true;
}

/* A deny holds for every program, so any section will do, and best one that is enforced. */
static int choose_section(const struct endpoint *endpoint, const struct strings *programs,
			  const struct egress_section **ret_section, struct error *err)
{
	const struct egress_section *best = NULL, *rival = NULL;
	int best_rank = -1;

	for (size_t i = 0; i < endpoint->before->egress.count; i++) {
		const struct egress_section *section = &endpoint->before->egress.items[i];
		int rank = is_exactly(endpoint, section) +
			   2 * (!programs && section->enforcement.value == ENFORCEMENT_ENFORCE);

		if (!is_inspected_by(endpoint, section) || rank < best_rank ||
		    (programs && (section->protocol.value != PROTOCOL_HTTP ||
				  !names_programs(section, programs))))
			continue;
		rival = rank == best_rank ? best : NULL;
		best = section;
		best_rank = rank;
	}
	if (!best)
		return fail(err, ERR_NOT_FOUND,
			    "no section inspects %s%s; add --add-endpoint %s:read-only:rest",
			    endpoint->target,
			    programs && programs->count ? " for that program" : "",
			    endpoint->target);
	if (rival && programs)
		return fail(err, ERR_INVALID,
			    "both [%s] and [%s] inspect %s; choose with --binary, or use 'cordon "
			    "policy set'",
			    rival->heading, best->heading, endpoint->target);
	*ret_section = best;
	return 0;
}

static int add_rule(json_t *document, const struct endpoint *endpoint, const char *key,
		    const struct strings *programs, struct error *err)
{
	const struct egress_section *section;
	struct span method, path;

	if (!span_split(endpoint->rest, ':', &method, &path) || span_has(method, '/') ||
	    method.length == 0 || path.length == 0)
		return fail(err, ERR_INVALID,
			    "it is not HOST:PORT:METHOD:PATH; write it like %s:GET:/api/**",
			    endpoint->target);

	auto_free char *rule = xformat("%.*s %s%.*s", SPAN_ARGS(method),
				       span_is(path, "**") ? "/" : "", SPAN_ARGS(path));
	if (glob_check_foreign(rule, err) < 0 || edit_check_value(key, rule, err) < 0 ||
	    choose_section(endpoint, programs, &section, err) < 0)
		return -1;

	json_t *chosen = section_for(document, endpoint, section), *entry;
	size_t index;
	json_array_foreach(section_entries(chosen, key), index, entry)
		if (strcmp(json_text(entry, "value"), rule) == 0)
			return 0;
	section_add(chosen, key, span_of(rule), UPDATED);
	return 0;
}

static int add_allow(json_t *document, const struct endpoint *endpoint, const struct update *update,
		     struct error *err)
{
	return add_rule(document, endpoint, "allow", update->binaries, err);
}

static int add_deny(json_t *document, const struct endpoint *endpoint, const struct update *update,
		    struct error *err)
{
	return add_rule(document, endpoint, "deny", NULL, err);
}

/* One of OpenShell's rules may be several sections here: NAME, NAME-2, and "NAME, HOST". */
static int remove_rule(json_t *document, const char *name, struct error *err)
{
	auto_free char *first = xformat("egress %s", name);
	json_t *sections = document_sections(document), *section;
	size_t before = json_object_size(sections);
	const char *heading;
	void *next;

	json_object_foreach_safe(sections, next, heading, section)
	{
		struct span rest = span_after(span_of(heading), strlen(first));

		if (span_starts(rest, "-") && span_while(span_after(rest, 1), "0123456789") > 0)
			rest = span_after(rest, 1 + span_while(span_after(rest, 1), "0123456789"));
		if (span_starts(span_of(heading), first) &&
		    (rest.length == 0 || span_starts(rest, ", ")))
			json_object_del(sections, heading);
	}
	if (json_object_size(sections) == before)
		return fail(err, ERR_NOT_FOUND,
			    "--remove-rule '%s': there is no [%s]; 'cordon policy get' shows the "
			    "sections",
			    name, first);
	return 0;
}

int update_apply(json_t *document, const struct update *update, struct error *err)
{
	const struct {
		const char *option;
		const struct strings *values;
		int (*apply)(json_t *, const struct endpoint *, const struct update *,
			     struct error *);
	} steps[] = {
		{ "--add-endpoint", update->added, add_endpoint },
		{ "--remove-endpoint", update->removed, remove_endpoint },
		{ "--add-allow", update->allowed, add_allow },
		{ "--add-deny", update->denied, add_deny },
	};

	for (size_t i = 0; update->removed_rules && i < update->removed_rules->count; i++)
		if (remove_rule(document, update->removed_rules->items[i], err) < 0)
			return -1;
	for (size_t i = 0; i < COUNT(steps); i++) {
		for (size_t j = 0; j < steps[i].values->count; j++) {
			cleanup_with(endpoint_free) struct endpoint endpoint = { 0 };
			const char *text = steps[i].values->items[j];

			if (read_endpoint(document, text, &endpoint, err) < 0 ||
			    steps[i].apply(document, &endpoint, update, err) < 0)
				return fail_within(err, "%s '%s'", steps[i].option, text);
		}
	}
	return 0;
}
