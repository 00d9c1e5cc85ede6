#include "policy/calls.h"

#include <string.h>
#include <strings.h>

#include "policy/glob.h"
#include "policy/graphql.h"
#include "runtime/lib/base/json.h"

int call_rule_parse(struct arena *arena, const char *text, struct call_rule *rule,
		    struct error *err)
{
	struct span rest = span_of(text), word;

	if (!span_next(&rest, " \t", &rule->kind) || span_has(rule->kind, '='))
		return fail(err, ERR_INVALID,
			    "'%s' is not a call; write it like 'query', 'mutation addComment' or "
			    "'tools/call read_*'",
			    text);
	rule->name = span_of("*");
	while (span_next(&rest, " \t,", &word)) {
		if (span_starts(word, "name="))
			rule->name = span_after(word, strlen("name="));
		else
			*list_append(arena, &rule->subjects) = word;
	}
	return 0;
}

bool call_rule_matches(const struct call_rule *rule, const struct call *call, bool fold_case)
{
	unsigned flags = GLOB_NO_SEGMENTS | (fold_case ? GLOB_FOLD_CASE : 0);

	if (!glob_matches(rule->kind, span_of(call->kind), flags) ||
	    !glob_matches(rule->name, span_of(call->name), flags))
		return false;
	for (size_t i = 0; i < rule->subjects.count; i++)
		if (glob_matches(rule->subjects.items[i], span_of(call->subject), flags))
			return true;
	return rule->subjects.count == 0;
}

static bool has_type(const struct payload *payload, const char *type)
{
	struct span rest, parameter;

	span_split(payload->content_type, ';', &parameter, &rest);
	if (!span_is_folded(span_trim(parameter), type))
		return false;
	while (span_next(&rest, "; \t", &parameter)) /* another charset would be other text */
		if (!span_is_folded(parameter, "charset=utf-8") &&
		    !span_is_folded(parameter, "charset=\"utf-8\""))
			return false;
	return true;
}

/* Some decoders ignore the case of keys, and fold letters that are not ASCII into ones that are. */
static bool has_plain_keys(json_t *object)
{
	static const char *const judged[] = { "method", "params", "name", "uri", "query" };
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value) {
		for (const char *c = key; *c; c++)
			if ((unsigned char)*c >= 0x80)
				return false;
		for (size_t i = 0; i < COUNT(judged); i++)
			if (strcasecmp(key, judged[i]) == 0 && strcmp(key, judged[i]) != 0)
				return false;
	}
	return true;
}

typedef const char *item_reader(struct arena *arena, json_t *item, struct calls *calls);

/* One object, or a batch of them. Returns what is wrong, or NULL. */
static const char *read_batch(struct arena *arena, const struct payload *payload, item_reader *read,
			      struct calls *calls)
{
	json_auto_t *value = json_loadb(payload->body.data, payload->body.length,
					JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, NULL);
	size_t count = json_is_array(value) ? json_array_size(value) : 1;

	if (!has_type(payload, "application/json") || !value)
		return "its body is not application/json without repeated keys";
	for (size_t i = 0; i < count; i++) {
		json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
		const char *problem = json_is_object(item) && has_plain_keys(item) ?
					      read(arena, item, calls) :
					      "its body is not an object with plainly spelled keys";

		if (problem || calls->count > CALLS_MAX)
			return problem ? problem : "it makes too many calls";
	}
	return NULL;
}

static const char *read_rpc(struct arena *arena, json_t *item, struct calls *calls)
{
	json_t *method = json_object_get(item, "method"), *params = json_object_get(item, "params");
	const char *key =
		span_starts(span_of(json_text(item, "method")), "resources/") ? "uri" : "name";

	if (!method) /* the answer to a request of the server's */
		return json_object_get(item, "result") || json_object_get(item, "error") ?
			       NULL :
			       "it names no method";
	if (!json_is_string(method) || !has_plain_keys(params))
		return "its method or parameters are not plainly spelled";
	if (span_is(span_of(json_string_value(method)), "tools/call") && !*json_text(params, key))
		return "it names no tool";
	*list_append(arena, calls) =
		(struct call){ arena_copy_text(arena, json_string_value(method)),
			       arena_copy_text(arena, json_text(params, key)), "" };
	return NULL;
}

void calls_from_rpc(struct arena *arena, const struct payload *payload, struct calls *calls)
{
	if (payload->body.length > 0)
		calls->problem = read_batch(arena, payload, read_rpc, calls);
	else if (payload->query && strcasestr(payload->query, "method="))
		calls->problem = "it names a method in its URL";
	calls->understood = !calls->problem;
}

/* A server that knows the stored query may run that in place of the one that was judged. */
static bool names_stored_query(struct span key, struct span value)
{
	static const char *const keys[] = { "id", "documentId", "doc_id", "queryId" };

	for (size_t i = 0; i < COUNT(keys); i++)
		if (span_is_folded(key, keys[i]))
			return true;
	return span_is_folded(key, "extensions") &&
	       span_find(value, span_of("persistedQuery")) < value.length;
}

static const char *read_graphql(struct arena *arena, json_t *item, struct calls *calls)
{
	const char *key;
	json_t *value;

	json_object_foreach(item, key, value)
		if (names_stored_query(span_of(key),
				       span_of(json_object_get(value, "persistedQuery") ?
						       "persistedQuery" :
						       "")))
			return "it names a stored query";
	return graphql_read(arena, span_of(json_text(item, "query")), calls);
}

/* Every document that a server could pick is judged: those in the URL, and the body's. */
void calls_from_graphql(struct arena *arena, const struct payload *payload, struct calls *calls)
{
	struct span rest = span_of(payload->query ? payload->query : ""), field, key, value;
	auto_buffer struct buffer text = { 0 };

	while (!calls->problem && span_next(&rest, "&;", &field)) {
		span_split(field, '=', &key, &value);
		buffer_truncate(&text, 0);
		target_decode_field(&text, key);
		if (names_stored_query(buffer_span(&text),
				       span_of("persistedQuery"))) /* however it is encoded */
			calls->problem = "it may name a stored query";
		if (!span_is_folded(buffer_span(&text), "query"))
			continue;
		buffer_truncate(&text, 0);
		target_decode_field(&text, value);
		calls->problem = span_starts(rest, ";") ?
					 "its URL holds a bare ';'" :
					 graphql_read(arena, buffer_span(&text), calls);
	}
	if (!calls->problem && payload->body.length > 0)
		calls->problem = has_type(payload, "application/graphql") ?
					 graphql_read(arena, payload->body, calls) :
					 read_batch(arena, payload, read_graphql, calls);
	if (!calls->problem && calls->count == 0)
		calls->problem = "it holds no query";
	calls->understood = !calls->problem;
}
