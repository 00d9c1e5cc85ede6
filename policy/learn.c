#include "policy/learn.h"

#include <string.h>

#include "policy/document.h"
#include "policy/explain.h"
#include "policy/reader.h"
#include "runtime/lib/base/number_set.h"

enum {
	PATH_LENGTH_MAX = 2000, /* a longer one may have been cut by the journal */
	PORTS_BYTES_MAX = 90,   /* on one line */
	NOTICE_BYTES = 100,
	NAME_BYTES_MAX = 200,
};

/*
 * `seen` has "allowed" and "denied". Each has "raw", which by host has the texts of its "ports",
 * and "inspected", which by host and port has the paths of each of its "methods".
 */
static const char *const decisions[] = { "allowed", "denied" };

static bool is_known(const char *method)
{
	return method_bit(method) != method_bit("");
}

/*
 * A star in a path would be a wildcard in a rule, and one of the workload's choosing. A path that
 * is not in its normal form was refused, or never was a request's.
 */
bool learn_can_spell(const char *method, const char *path)
{
	auto_arena struct arena arena = { 0 };
	struct target target;
	struct error ignored;

	return is_known(method) && strlen(path) < PATH_LENGTH_MAX && !strpbrk(path, "*\"'") &&
	       !strstr(path, "%2A") &&
	       target_parse(&arena, span_of(path), &target, &ignored) == 0 &&
	       strcmp(target.path, path) == 0;
}

static json_t *place_of(json_t *side, const char *kind, const char *key, const char *host,
			const json_t *record)
{
	json_t *place = json_member_object(json_member_object(side, kind), key);
	struct address address;

	json_put_text(place, "host", host);
	json_put_number(place, "port", json_number(record, "port"));
	if (address_parse(span_of(json_text(record, "address")), &address) &&
	    address_classify(address) == ADDRESS_PRIVATE &&
	    strcmp(host, address_text(address).text) != 0)
		json_object_set_new(json_member_object(place, "private"),
				    address_text(address).text, json_null());
	return place;
}

static void add_raw(json_t *side, const char *host, const json_t *record)
{
	auto_free char *port = xformat("%u", (uint16_t)json_number(record, "port"));
	const char *ports = json_text(record, "ports");

	json_object_set_new(json_member_object(place_of(side, "raw", host, host, record), "ports"),
			    *ports ? ports : port, json_null());
}

/* FIRST-LAST becomes the fewest networks that hold just those addresses. */
static void add_sweep(json_t *side, const json_t *record)
{
	for (struct span rest = span_of(json_text(record, "hosts")), run, from, to;
	     span_next(&rest, ",", &run);) {
		struct address first, last;

		if (!span_split(run, '-', &from, &to))
			to = from;
		if (!address_parse(from, &first) || !address_parse(to, &last) ||
		    !address_is_v4(first) || !address_is_v4(last))
			continue;
		for (uint64_t at = address_to_v4(first), bits = 0;
		     at <= address_to_v4(last) && at >> 16 == address_to_v4(first) >> 16;
		     at += 1U << bits) {
			for (bits = 0; bits < 8 && at % (2U << bits) == 0 &&
				       at + (2U << bits) - 1 <= address_to_v4(last);)
				bits++;

			auto_free char *network =
				xformat(bits ? "%s/%u" : "%s",
					address_text(address_from_v4((uint32_t)at)).text,
					32 - (unsigned)bits);
			add_raw(side, network, record);
		}
	}
}

void learn_record(json_t *seen, const json_t *record)
{
	const char *kind = json_text(record, "kind"), *method = json_text(record, "method");
	const char *path = json_text(record, "path"), *protocol = json_text(record, "protocol");
	uint16_t port = (uint16_t)json_number(record, "port");
	bool was_denied = strcmp(json_text(record, "decision"), "allow") != 0;
	bool is_request = strcmp(kind, "http") == 0 && *path && (is_known(method) || !was_denied);
	json_t *side = json_member_object(seen, decisions[was_denied]);
	struct host host;

	if (!is_request && (strcmp(kind, "connect") != 0 || strcmp(protocol, "udp") == 0 ||
			    (!was_denied && !*protocol)))
		return;
	add_sweep(side, record);
	if (!host_parse(span_of(json_text(record, "host")), &host))
		return;
	if (!is_request &&
	    (*protocol || !explain_looks_like_http(&host, port, json_text(record, "binary")) ||
	     port == 0)) {
		add_raw(side, host.text, record);
	} else if (port != 0) {
		json_t *place = place_of(side, "inspected", authority_text(&host, port).text,
					 host.text, record);

		if (strcmp(protocol, "websocket") == 0)
			json_put_text(place, protocol, "yes");
		if (is_request)
			json_object_set_new(json_member_object(json_member_object(place, "methods"),
							       is_known(method) ? method : "*"),
					    path, json_null());
	}
}

struct rendering {
	struct buffer *out;
	const struct policy *policy;
	size_t paths_max;
	bool was_denied;
	struct learned learned;
};

/* The deepest folder of the path that a rule can spell. */
static struct span folder_of(struct span path)
{
	for (path = span_first(path, PATH_LENGTH_MAX - 1); path.length > 1; path.length--) {
		auto_free char *text = span_ends(path, "/") ? span_dup(path) : NULL;

		if (text && learn_can_spell("GET", text))
			return path;
	}
	return span_of("/");
}

/* What was allowed stays so, even where only a wider rule can say that. */
static void render_method(struct buffer *out, const struct rendering *rendering, const char *method,
			  json_t *paths)
{
	struct span common = { 0 };
	size_t count = 0, left_out = 0;
	const char *path;
	json_t *unused;

	json_object_foreach(paths, path, unused) {
		bool can_spell = learn_can_spell("GET", path);

		if (!can_spell && rendering->was_denied) {
			left_out++;
		} else if (can_spell && json_object_size(paths) <= rendering->paths_max) {
			buffer_printf(out, "allow = %s %s\n", method, path);
		} else {
			common = count++ ? common : folder_of(span_of(path));
			while (common.length > 1 &&
			       !span_same(span_first(span_of(path), common.length), common))
				common = folder_of(span_first(common, common.length - 1));
		}
	}
	if (count > 0)
		buffer_printf(out, "allow = %s %.*s**  # %zu path%s\n", method, SPAN_ARGS(common),
			      count, count == 1 ? "" : "s");
	if (left_out > 0)
		buffer_printf(out, "# left out: %zu of %s, whose path no rule can spell exactly\n",
			      left_out, method);
}

/* Adds the section's lines with those keys, as the policy has them. */
static void copy_keys(struct buffer *out, const json_t *section, const char *heading,
		      const char *keys)
{
	json_auto_t *document = document_new();
	json_t *copy = json_member_object(document_section(document, heading, ""), "keys");
	auto_buffer struct buffer text = { 0 };

	for (struct span rest = span_of(keys), word; span_next(&rest, " ", &word);) {
		auto_free char *key = span_dup(word);

		json_object_set(copy, key, section_entries(section, key));
	}
	document_render(&text, document);
	buffer_add_span(out,
			span_after(buffer_span(&text), span_until(buffer_span(&text), "\n") + 1));
}

/* `port` is 0 for a raw host, which has many. */
static void render_way(struct buffer *out, const struct policy *policy, const json_t *place,
		       uint16_t port)
{
	size_t before = buffer_length(out);
	const char *address;
	struct host host;
	json_t *unused;

	if (!host_parse(span_of(json_text(place, "host")), &host))
		return;
	for (size_t i = 0; i < policy->egress.count && buffer_length(out) == before; i++) {
		const struct egress_section *section = &policy->egress.items[i];

		if (port ? section_covers(section, &host, port) :
			   section->protocol.value == PROTOCOL_TCP &&
				    host_patterns_match(&section->hosts, &host))
			copy_keys(out, document_find(policy->document, section->heading),
				  "egress any", "address private");
	}
	if (buffer_length(out) == before)
		json_object_foreach(json_object_get(place, "private"), address, unused)
			buffer_printf(out, "private = %s\n", address);
}

static void add_section(struct rendering *rendering, const char *name, struct span lines)
{
	auto_free char *plain = span_dup(span_first(span_of(name), NAME_BYTES_MAX));
	size_t before = buffer_length(rendering->out);

	for (char *bracket; (bracket = strpbrk(plain, "[]"));)
		memmove(bracket, bracket + 1, strlen(bracket));
	buffer_add_text(rendering->out, before ? "\n" : "");
	if (rendering->was_denied)
		buffer_add_text(
			rendering->out,
			"# DENIED when it was tried. Keep this only if you mean to grant it.\n");
	buffer_printf(rendering->out, "[egress %s%s", rendering->was_denied ? "denied " : "",
		      plain);
	if (strlen(name) > NAME_BYTES_MAX)
		buffer_printf(rendering->out, " %zu", before);
	buffer_printf(rendering->out, "]\n%.*s", SPAN_ARGS(lines));
	if (buffer_length(rendering->out) > POLICY_FILE_MAX - NOTICE_BYTES) {
		buffer_truncate(rendering->out, before);
		rendering->learned.left_out++;
	} else {
		rendering->learned.denied += rendering->was_denied;
	}
}

static void gather_ports(const json_t *place, struct number_set *ports)
{
	const char *text;
	json_t *unused;

	json_object_foreach(json_object_get(place, "ports"), text, unused)
		number_set_read(ports, span_of(text));
	ports->words[0] &= ~UINT64_C(1); /* 0 is no port */
}

/* Hosts that would have the same lines share a section. */
static void render_raw(struct rendering *rendering, json_t *places)
{
	json_auto_t *sections = must(json_object());
	const char *key;
	json_t *value;

	json_object_foreach(places, key, value) {
		auto_buffer struct buffer lines = { 0 };
		struct number_set ports = { 0 };

		gather_ports(value, &ports);
		for (unsigned next = 0, count = 1; count > 0;) {
			auto_buffer struct buffer ranges = { 0 };

			if ((count = number_set_write(&ports, &next, PORTS_BYTES_MAX, &ranges)) > 0)
				buffer_printf(&lines, "port = %s\n", buffer_text(&ranges));
		}
		if (buffer_length(&lines) == 0)
			continue;
		buffer_add_text(&lines, "protocol = tcp\n");
		render_way(&lines, rendering->policy, value, 0);
		if (policy_means_the_host(
			    key)) /* which holds only in a section without other names */
			buffer_add_text(&lines, "# on this machine\n");
		json_array_append_new(json_member_array(sections, buffer_text(&lines)),
				      json_string(key));
	}
	json_object_foreach(sections, key, value) {
		auto_free char *name =
			xformat("%s%s tcp", json_string_value(json_array_get(value, 0)),
				json_array_size(value) > 1 ? " and others" : "");
		auto_buffer struct buffer lines = { 0 };

		for (size_t i = 0; i < json_array_size(value); i++)
			buffer_printf(&lines, "host = %s\n",
				      json_string_value(json_array_get(value, i)));
		buffer_add_text(&lines, key);
		add_section(rendering, name, buffer_span(&lines));
	}
}

static void render_inspected(struct rendering *rendering, const char *name, const json_t *place,
			     const json_t *raw)
{
	uint16_t port = (uint16_t)json_number(place, "port");
	auto_buffer struct buffer lines = { 0 };
	struct number_set raw_ports = { 0 };
	unsigned next = port, first;
	const char *method;
	json_t *paths;

	/* Inspecting a port would end the raw connections to it that were allowed. */
	gather_ports(json_object_get(raw, json_text(place, "host")), &raw_ports);
	if (number_set_next_run(&raw_ports, &next, &first) && first == port)
		return;
	buffer_printf(&lines, "host = %s\nport = %u\n", json_text(place, "host"), port);
	render_way(&lines, rendering->policy, place, port);

	size_t rules_at = buffer_length(&lines);
	json_object_foreach(json_object_get(place, "methods"), method, paths)
		render_method(&lines, rendering, method, paths);
	if (!strstr(buffer_text(&lines) + rules_at, "allow = "))
		buffer_add_text(&lines, "allow = HEAD /  # no request of it is known; allow this, "
					"and learn again\n");
	if (json_object_get(place, "websocket"))
		buffer_add_text(&lines, "websocket = yes\n");
	add_section(rendering, name, buffer_span(&lines));
}

static void render_all(struct rendering *rendering, json_t *seen)
{
	const json_t *raw = json_object_get(json_object_get(seen, decisions[0]), "raw");
	auto_buffer struct buffer network = { 0 };
	const char *name;
	json_t *place;

	copy_keys(&network, document_find(rendering->policy->document, "network"), "network",
		  "private answers upstream_proxy proxy_credentials no_proxy ca");
	if (buffer_length(&network) > 0)
		buffer_printf(rendering->out, "[network]\n%s", buffer_text(&network));

	size_t start = buffer_length(rendering->out);
	for (size_t i = 0; i < COUNT(decisions); i++) {
		json_t *side = json_object_get(seen, decisions[i]);

		rendering->was_denied = i > 0;
		render_raw(rendering, json_object_get(side, "raw"));
		json_object_foreach(json_object_get(side, "inspected"), name, place)
			render_inspected(rendering, name, place, raw);
	}
	if (buffer_length(rendering->out) == start)
		buffer_truncate(rendering->out, 0);
}

struct learned learn_render(struct buffer *out, json_t *seen, const struct policy *policy)
{
	struct rendering rendering = { out, policy, LEARNED_PATHS_MAX };

	render_all(&rendering, seen);
	if (rendering.learned.left_out > 0) {
		buffer_truncate(out, 0);
		rendering = (struct rendering){ out, policy };
		render_all(&rendering, seen);
	}
	if (rendering.learned.left_out > 0)
		buffer_printf(out, "\n# left out: %zu sections that a policy has no room for\n",
			      rendering.learned.left_out);
	return rendering.learned;
}
