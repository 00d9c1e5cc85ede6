#include "policy/edit.h"

#include <string.h>

#include "policy/decide.h"
#include "policy/lines.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"

#define ALLOWED "cordon policy allow"
#define REVOKED "cordon policy revoke"

int edit_check_value(const char *key, const char *value, struct error *err)
{
	struct span text = span_of(value);

	if (text.length == 0 || text.length > EDIT_VALUE_BYTES_MAX)
		return fail(err, ERR_INVALID,
			    "'%s' is empty, or over %d bytes; give it a short value", key,
			    EDIT_VALUE_BYTES_MAX);
	if (span_has(text, '"') || !span_same(span_trim(text), text))
		return fail(
			err, ERR_INVALID,
			"'%.100s' has a quotation mark in it, or a space at its end; remove that",
			value);
	return lines_check(text, err) < 0 ?
		       -1 :
		       schema_check(schema_find_key("egress", key, err), value, err);
}

static int add_values(json_t *section, const char *name, struct span values, struct error *err)
{
	const struct key *key = schema_find_key("egress", name, err);
	struct span value;

	if (!key)
		return -1;

	/* Without the key, a section would hold for every program, or the default ports. */
	const char *separators = key->shape == SHAPE_WORDS ? ", " : "";
	if (span_while(values, separators) == values.length)
		return fail(err, ERR_INVALID,
			    "the %s '%.*s' is empty; give it a value, or leave it out", name,
			    SPAN_ARGS(values));
	while (span_next(&values, separators, &value)) {
		auto_free char *text = span_dup(value);

		if (key->lookup == LOOKUP_PROGRAM && text[0] != '/')
			return fail(err, ERR_INVALID,
				    "'%s' is not a whole path; write it like /usr/bin/curl", text);
		if (edit_check_value(name, text, err) < 0)
			return -1;
		section_add(section, name, value, ALLOWED);
	}
	return 0;
}

/* An IPv6 address or range has colons of its own, and takes a port only behind brackets. */
static int read_target(const char *target, json_t *section, struct error *err)
{
	struct span whole = span_of(target), host, ports;

	if (span_starts(whole, "[") && span_split(span_after(whole, 1), ']', &host, &ports)) {
		ports = span_after(ports, span_starts(ports, ":"));
	} else if (span_split(whole, ':', &host, &ports) && span_has(ports, ':')) {
		host = whole;
		ports = span_of("");
	}
	if (host.length == 0 || strstr(target, "://") || span_until(host, " ,#;") < host.length ||
	    (host.length < whole.length && span_ends(whole, ":")))
		return fail(err, ERR_INVALID,
			    "'%s' is not HOST or HOST:PORT; write it like api.example.com:443",
			    target);
	if (add_values(section, "host", host, err) < 0)
		return -1;
	return ports.length > 0 ? add_values(section, "port", ports, err) : 0;
}

static const char *first_value(const json_t *section, const char *key)
{
	return json_text(json_array_get(section_entries(section, key), 0), "value");
}

/* A grant for some programs only is kept apart from one for all. */
static char *heading_for(const char *target, const json_t *section)
{
	auto_free char *program = path_leaf(first_value(section, "binary"));
	char *heading = section_entries(section, "binary") ?
				xformat("egress %.180s for %.60s", target, program) :
				xformat("egress %.250s", target);

	for (char *c = heading; *c; c++)
		if (strchr("[]#;\"'", *c) || *c < ' ' || *c > '~')
			*c = '_';
	return heading;
}

static int access_rank(const json_t *section)
{
	for (int access = ACCESS_FULL; access > ACCESS_NONE; access--)
		if (strcmp(first_value(section, "access"), access_name((enum access)access)) == 0)
			return access;
	return ACCESS_FULL + 1;
}

/* Where the policy already says where the host is, the new section says the same. */
static int fit_in(json_t *document, json_t *given, const char *heading, struct error *err)
{
	static const char *const keys[] = { "address", "private" };
	auto_policy struct policy *policy = NULL;
	uint64_t port = 443;
	struct error ignored;
	struct host host;

	bool one_raw_port =
		span_to_number(span_of(first_value(given, "port")), UINT16_MAX, &port) &&
		span_is_folded(span_of(first_value(given, "protocol")), "tcp");
	bool has_address = section_entries(given, "address") || section_entries(given, "private");
	if (!host_parse(span_of(first_value(given, "host")), &host) ||
	    policy_from_stored(document, &policy, &ignored) < 0)
		return 0;
	for (size_t i = 0; i < policy->egress.count; i++) {
		const struct egress_section *section = &policy->egress.items[i];
		const json_t *source = document_find(document, section->heading);

		if (!section_covers(section, &host, (uint16_t)port))
			continue;
		if (one_raw_port && section->protocol.value != PROTOCOL_TCP &&
		    strcmp(section->heading, heading) != 0)
			return fail(err, ERR_EXISTS,
				    "[%s] has that port inspected, whatever tcp sections say; "
				    "revoke it first",
				    section->heading);
		for (size_t j = 0; j < COUNT(keys) && !has_address; j++)
			json_object_set(json_object_get(given, "keys"), keys[j],
					section_entries(source, keys[j]));
	}
	return 0;
}

int edit_allow(json_t *document, const char *target, const char *name,
	       const struct strings *settings, struct error *err)
{
	json_auto_t *given = must(json_object());
	struct span written, value;

	if (read_target(target, given, err) < 0)
		return -1;
	for (size_t i = 0; i < settings->count; i++) {
		span_split(span_of(settings->items[i]), '=', &written, &value);

		auto_free char *key = span_dup(written);
		if (add_values(given, key, value, err) < 0)
			return -1;
	}

	struct host host;
	if (host_parse(span_of(first_value(given, "host")), &host) && host_is_loopback(&host))
		return fail(err, ERR_INVALID,
			    "'%s' is the sandbox's own, and needs no rule; for a service on the "
			    "host, allow " HOST_OF_SANDBOX "%s%s and connect to that",
			    host.text, *first_value(given, "port") ? ":" : "",
			    first_value(given, "port"));

	auto_free char *heading = heading_for(name ? name : target, name ? NULL : given);
	if (name && document_find(document, heading))
		return fail(err, ERR_EXISTS,
			    "there is a section [%s] already; remove it, or pick another name",
			    heading);
	if (fit_in(document, given, heading, err) < 0)
		return -1;
	json_t *section = document_section(document, heading, ALLOWED),
	       *keys = json_object_get(section, "keys");
	bool is_tcp = span_is_folded(span_of(first_value(given, "protocol")), "tcp");

	/* Allowing never takes away: a fix for a GET must not undo an earlier one for a POST. */
	if (section_entries(section, "access") && access_rank(section) > access_rank(given) &&
	    !is_tcp)
		section_clear(given, "access");
	if (is_tcp) {
		json_object_del(keys, "access");
		json_object_del(keys, "allow");
		json_object_del(keys, "websocket");
	} else if (section_entries(given, "access")) {
		json_object_del(keys, "protocol");
	}
	if (section_entries(given, "allow")) {
		json_object_del(keys, "protocol");
		json_array_extend(section_entries(given, "allow"),
				  section_entries(section, "allow"));
	}
	if (section_entries(given, "private") != section_entries(section, "private"))
		json_array_extend(section_entries(given, "private"),
				  section_entries(section, "private"));
	json_object_update(keys, json_object_get(given, "keys"));
	if (span_is_folded(span_of(first_value(section, "protocol")), "tcp") ||
	    section_entries(section, "access") || section_entries(section, "allow"))
		return 0;
	return add_values(section, "access", span_of("read-only"), err);
}

static bool same_pattern(const struct host_pattern *a, const struct host_pattern *b)
{
	return host_pattern_includes(a, b) && host_pattern_includes(b, a);
}

bool edit_sections_overlap(const struct egress_section *a, const struct egress_section *b)
{
	for (size_t i = 0; i < a->hosts.count; i++)
		for (size_t j = 0; j < b->hosts.count; j++)
			if (host_pattern_includes(&a->hosts.items[i], &b->hosts.items[j]) ||
			    host_pattern_includes(&b->hosts.items[j], &a->hosts.items[i]))
				return ports_overlap(&a->ports, &b->ports);
	return false;
}

/* Gives `remainder` the ports of `section` that are not revoked. Returns whether any was. */
static bool subtract_ports(const struct egress_section *section, const struct port_ranges *revoked,
			   json_t *remainder)
{
	bool any = false;

	section_clear(remainder, "port");
	for (unsigned port = 1, first = 0; port <= UINT16_MAX + 1U; port++) {
		bool had = ports_contain(&section->ports, port),
		     kept = had && revoked && !ports_contain(revoked, port);

		any |= had && !kept;
		if (kept && first == 0)
			first = port;
		if (!kept && first != 0) {
			auto_free char *range = first == port - 1 ?
							xformat("%u", first) :
							xformat("%u-%u", first, port - 1);

			section_add(remainder, "port", span_of(range), REVOKED);
			first = 0;
		}
	}
	return any;
}

char *edit_part_heading(const char *heading, const char *host)
{
	enum { KEPT_BYTES = 120 }; /* of each, so that the whole is still a section's name */
	struct span start = span_first(span_of(heading), KEPT_BYTES);

	while (!utf8_valid(start))
		start.length--;
	return xformat("%.*s, %.*s", SPAN_ARGS(start), KEPT_BYTES, host);
}

/* The host's other ports move to a section of their own, since its fellows keep all theirs. */
static bool revoke_from(json_t *sections, const struct egress_section *section, size_t host,
			const struct port_ranges *revoked)
{
	json_t *source = json_object_get(sections, section->heading),
	       *hosts = section_entries(source, "host");
	json_auto_t *remainder = must(json_deep_copy(source));

	if (!subtract_ports(section, revoked, remainder))
		return false;

	const char *name = json_text(json_array_get(hosts, host), "value");
	auto_free char *heading = json_array_size(hosts) > 1 ?
					  edit_part_heading(section->heading, name) :
					  xstrdup(section->heading);
	json_object_set_new(json_object_get(remainder, "keys"), "host",
			    json_pack("[O]", json_array_get(hosts, host)));
	json_array_remove(hosts, host);
	if (json_array_size(hosts) == 0)
		json_object_del(sections, section->heading);
	if (section_entries(remainder, "port"))
		json_object_set(sections, heading, remainder);
	return true;
}

/*
 * A section's denials go with it, so what they held back from other sections would be let through.
 */
static int check_revoked(json_t *document, const struct host_pattern *host,
			 const struct port_ranges *ports, bool lost_denials, struct error *err)
{
	auto_policy struct policy *policy = NULL;

	if (policy_from_stored(document, &policy, err) < 0)
		return -1;
	if (policy->otherwise.value == OTHERWISE_OPEN)
		return fail(err, ERR_INVALID,
			    "'default = open' would still let it through; change that with 'cordon "
			    "policy set'");
	for (size_t i = 0; i < policy->egress.count; i++) {
		const struct egress_section *section = &policy->egress.items[i];

		for (size_t j = 0;
		     j < section->hosts.count && (!ports || ports_overlap(ports, &section->ports));
		     j++) {
			if (host_pattern_includes(&section->hosts.items[j], host))
				return fail(err, ERR_INVALID,
					    "[%s] covers it by a wildcard or a range; revoke that "
					    "as it is "
					    "written, or use 'cordon policy set'",
					    section->heading);
			if (lost_denials && host_pattern_includes(host, &section->hosts.items[j]))
				return fail(err, ERR_DENIED,
					    "that would also lift denials that hold [%s] back; "
					    "revoke its "
					    "hosts first, or use 'cordon policy set'",
					    section->heading);
		}
	}
	return 0;
}

int edit_revoke(json_t *document, const char *target, struct error *err)
{
	json_auto_t *probe = document_new(), *copy = must(json_deep_copy(document));
	json_t *given = document_section(probe, "egress target", REVOKED);
	auto_policy struct policy *parsed = NULL, *before = NULL;
	bool changed = false, lost_denials = false;

	if (read_target(target, given, err) < 0 ||
	    add_values(given, "access", span_of("full"), err) < 0 ||
	    policy_from_stored(probe, &parsed, err) < 0 ||
	    policy_from_stored(copy, &before, err) < 0)
		return -1;

	const struct egress_section *wanted = parsed->egress.items;
	const struct port_ranges *ports = section_entries(given, "port") ? &wanted->ports : NULL;
	for (size_t i = 0; i < before->egress.count; i++) {
		const struct egress_section *section = &before->egress.items[i];

		for (size_t host = section->hosts.count; host-- > 0;) {
			if (!same_pattern(&section->hosts.items[host], wanted->hosts.items) ||
			    !revoke_from(document_sections(document), section, host, ports))
				continue;
			changed = true;
			/*
			 * Any HTTP section holds a tcp one back, by having the connection
			 * inspected.
			 */
			lost_denials |= section->protocol.value != PROTOCOL_TCP;
		}
	}
	if (check_revoked(document, wanted->hosts.items, ports, lost_denials, err) < 0)
		return -1;
	return changed ? 0 :
			 fail(err, ERR_NOT_FOUND,
			      "no section allows %s; 'cordon policy get' shows them", target);
}

void edit_forget_allowed(json_t *document)
{
	const char *heading;
	json_t *section;
	void *next;

	json_object_foreach_safe(document_sections(document), next, heading,
				 section) if (strcmp(json_text(section, "origin"), ALLOWED) == 0)
		json_object_del(document_sections(document), heading);
}
