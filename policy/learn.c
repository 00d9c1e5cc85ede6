#include "policy/learn.h"

#include <string.h>

#include "policy/explain.h"

enum { PATH_LENGTH_MAX = 2000 }; /* a longer one may have been cut by the journal */

void learn_record(json_t *seen, const json_t *record)
{
	const char *kind = json_text(record, "kind"), *method = json_text(record, "method");
	const char *path = json_text(record, "path"), *protocol = json_text(record, "protocol");
	uint16_t port = (uint16_t)json_number(record, "port");
	bool is_request =
		strcmp(kind, "http") == 0 && *path && method_bit(method) != method_bit("");
	bool was_refused = strcmp(json_text(record, "decision"), "deny") == 0;
	struct host host;

	if (!host_parse(span_of(json_text(record, "host")), &host) || port == 0 ||
	    !(is_request || (strcmp(kind, "connect") == 0 && (was_refused || *protocol))))
		return;

	json_t *place = json_member_object(seen, authority_text(&host, port).text);
	json_put_text(place, "host", host.text);
	json_put_number(place, "port", port);
	if (strcmp(protocol, "tcp") == 0 || strcmp(protocol, "websocket") == 0)
		json_put_text(place, protocol, "yes");
	if (is_request)
		json_object_set_new(
			json_member_object(json_member_object(place, "methods"), method), path,
			json_null());
	else if (!*protocol)
		json_put_text(place,
			      explain_looks_like_http(&host, port, json_text(record, "binary")) ?
				      "unseen" :
				      "tcp",
			      "yes");
}

/*
 * A star in a path would be a wildcard in a rule, and one of the workload's choosing. A path that
 * is not in its normal form was refused, or never was a request's.
 */
static bool is_literal(const char *path)
{
	auto_arena struct arena arena = { 0 };
	struct target target;
	struct error ignored;

	return strlen(path) < PATH_LENGTH_MAX && !strpbrk(path, "*\"'") && !strstr(path, "%2A") &&
	       target_parse(&arena, span_of(path), &target, &ignored) == 0 &&
	       strcmp(target.path, path) == 0;
}

static void render_method(struct buffer *out, const char *method, json_t *paths)
{
	struct span common = { 0 };
	const char *path;
	json_t *unused;

	json_object_foreach(paths, path, unused) {
		bool can_spell = is_literal(path);

		if (!can_spell)
			buffer_printf(out,
				      "# left out: a %s whose path no rule can spell exactly\n",
				      method);
		else if (json_object_size(paths) <= LEARNED_PATHS_MAX)
			buffer_printf(out, "allow = %s %s\n", method, path);
		else if (!common.data)
			common = span_of(path);
		while (common.data && can_spell &&
		       !(span_ends(common, "/") &&
			 span_same(span_first(span_of(path), common.length), common)))
			common.length--;
	}
	if (common.data)
		buffer_printf(out, "allow = %s %.*s**  # %zu paths\n", method, SPAN_ARGS(common),
			      json_object_size(paths));
}

void learn_render(struct buffer *out, json_t *seen)
{
	const char *authority, *method;
	json_t *place, *paths;

	json_object_foreach(seen, authority, place) {
		json_t *methods = json_object_get(place, "methods");
		const char *host = json_text(place, "host");
		unsigned port = (unsigned)json_number(place, "port");

		buffer_printf(out, "%s[egress %s:%u]\nhost = %s\nport = %u\n",
			      buffer_length(out) ? "\n" : "", host, port, host, port);
		if (!methods && json_object_get(place, "tcp"))
			buffer_add_text(out, "protocol = tcp\n");
		else if (!methods)
			buffer_add_text(out, "allow = HEAD /  # refused before any request was "
					     "seen; allow this, and learn again\n");
		json_object_foreach(methods, method, paths)
			render_method(out, method, paths);
		if (json_object_get(place, "websocket"))
			buffer_add_text(out, "websocket = yes\n");
	}
}
