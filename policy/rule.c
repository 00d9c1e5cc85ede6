#include "policy/rule.h"

#include <string.h>
#include <strings.h>

#include "policy/glob.h"
#include "policy/rule_index.h"
#include "runtime/lib/base/text.h"

/* The first six are in the order of METHODS_READING and METHODS_WRITING. */
static const char *const methods[] = {
	"GET",       "HEAD",  "OPTIONS", "POST", "PUT",  "PATCH",  "DELETE", "TRACE",  "PROPFIND",
	"PROPPATCH", "MKCOL", "COPY",    "MOVE", "LOCK", "UNLOCK", "REPORT", "SEARCH", "PURGE",
};

uint32_t method_bit(const char *method)
{
	size_t i = 0;

	while (i < COUNT(methods) && strcasecmp(method, methods[i]) != 0)
		i++;
	return 1U << i;
}

static int parse_method(struct span word, uint32_t *set, struct error *err)
{
	auto_free char *name = span_dup(word);
	struct suggestion near = { .typed = name };

	text_upper(name);
	if (strcmp(name, "*") == 0) {
		*set = UINT32_MAX;
		return 0;
	}
	if (method_bit(name) != method_bit("")) {
		*set |= method_bit(name) | (strcmp(name, "GET") == 0 ? method_bit("HEAD") : 0);
		return 0;
	}
	for (size_t i = 0; i < COUNT(methods); i++)
		suggestion_offer(&near, methods[i]);
	error_set(err, ERR_INVALID, "'%.*s' is not a method", SPAN_ARGS(word));
	return near.best ? fail_advising(err, "did you mean '%s'?", near.best) :
			   fail_advising(err, "a rule is a method and a path, like 'GET /api/**'");
}

static struct span decoded(struct arena *arena, struct span field)
{
	auto_buffer struct buffer text = { 0 };

	target_decode_field(&text, field);
	return (struct span){ arena_copy(arena, buffer_text(&text), buffer_length(&text)),
			      buffer_length(&text) };
}

static int parse_constraints(struct arena *arena, struct rule *rule, struct error *err)
{
	struct span rest = span_of(rule->pattern.query ? rule->pattern.query : "");

	for (struct span field, key, pattern; span_next(&rest, "&", &field);) {
		if (!span_split(field, '=', &key, &pattern) ||
		    (key.length == 0 && rule->constraints.count == 0))
			return fail(err, ERR_INVALID,
				    "'%.*s' constrains no key; write '?key=value' or '?key=*'",
				    SPAN_ARGS(field));
		if (key.length > 0) /* without one, it is a further choice for the key before */
			*list_append(arena, &rule->constraints) =
				(struct query_constraint){ decoded(arena, key) };

		struct query_constraint *last =
			&rule->constraints.items[rule->constraints.count - 1];
		*list_append(arena, &last->patterns) = decoded(arena, pattern);
	}
	return 0;
}

int rule_parse(struct arena *arena, const char *text, struct rule *rule, struct error *err)
{
	struct span whole = span_of(text), names = span_first(whole, span_until(whole, "/"));
	struct span path = span_after(whole, names.length), word, piece;
	auto_buffer struct buffer encoded = { 0 };

	if (path.length == 0 || span_trim(names).length == 0 || span_same(span_trim(names), names))
		return fail(err, ERR_INVALID,
			    "'%s' is not a rule; write a method, or * for any, and a path "
			    "that starts with '/', like 'GET /api/**'",
			    text);
	while (span_next(&names, " \t,|", &word))
		if (parse_method(word, &rule->methods, err) < 0)
			return -1;
	if (span_find(path, span_of(" /")) < path.length)
		return fail(err, ERR_INVALID,
			    "'%s' looks like two rules; write one a line, or spell the "
			    "space as %%20",
			    text);
	while (span_split(path, ' ', &piece, &path))
		buffer_printf(&encoded, "%.*s%%20", SPAN_ARGS(piece));
	buffer_add_span(&encoded, piece);
	if (target_parse(arena, buffer_span(&encoded), &rule->pattern, err) < 0)
		return fail_within(err, "'%s'", text);
	rule->text = text;
	for (int reading = 0; reading < READING_COUNT; reading++) {
		buffer_truncate(&encoded, 0);
		target_strip(&encoded, span_of(rule->pattern.readings[reading]));
		rule->bare[reading] =
			reading > 0 && strcmp(buffer_text(&encoded), rule->bare[0]) == 0 ?
				rule->bare[0] :
				arena_copy_text(arena, buffer_text(&encoded));
	}
	return parse_constraints(arena, rule, err);
}

struct value_counts {
	size_t matching, other;
};

/* Counts the values of one key, with fields split at `separators`. */
static struct value_counts count_values(const struct query_constraint *constraint,
					const char *query, const char *separators, unsigned flags)
{
	struct span rest = span_of(query ? query : ""), field, key, value;
	auto_buffer struct buffer text = { 0 };
	struct value_counts counts = { 0 };

	while (span_next(&rest, separators, &field)) {
		span_split(field, '=', &key, &value);
		buffer_truncate(&text, 0);
		target_decode_field(&text, key);
		if (!glob_matches(constraint->key, buffer_span(&text), flags))
			continue;
		buffer_truncate(&text, 0);
		target_decode_field(&text, value);

		size_t i = 0;
		while (i < constraint->patterns.count &&
		       !glob_matches(constraint->patterns.items[i], buffer_span(&text), flags))
			i++;
		if (i < constraint->patterns.count)
			counts.matching++;
		else
			counts.other++;
	}
	return counts;
}

/* Some servers also split a query at semicolons. */
static const char *const query_separators[] = { "&", "&;" };

bool rule_allows(const struct rule *rule, uint32_t method, const struct target *target,
		 enum reading reading)
{
	struct span pattern = span_of(rule->pattern.readings[reading]);

	if (!(rule->methods & method) ||
	    !(target->is_any ? span_is(pattern, "/**") :
			       glob_matches(pattern, span_of(target->readings[reading]), 0)))
		return false;
	for (size_t i = 0; i < rule->constraints.count; i++) {
		for (size_t j = 0; j < COUNT(query_separators); j++) {
			struct value_counts counts =
				count_values(&rule->constraints.items[i], target->query,
					     query_separators[j], GLOB_NO_SEGMENTS);

			if (counts.matching == 0 || counts.other > 0)
				return false;
		}
	}
	return true;
}

static bool path_denied(const struct rule *rule, const struct target *target, enum reading reading,
			struct span bare_path)
{
	return target->is_any ||
	       glob_matches(span_of(rule->pattern.readings[reading]),
			    span_of(target->readings[reading]), GLOB_FOLD_CASE) ||
	       glob_matches(span_of(rule->bare[reading]), bare_path, GLOB_FOLD_CASE);
}

static bool denies(const struct rule *rule, uint32_t method, const struct target *target,
		   enum reading reading, struct span bare_path)
{
	if (!(rule->methods & method) || !path_denied(rule, target, reading, bare_path))
		return false;
	for (size_t i = 0; i < rule->constraints.count; i++) {
		size_t matching = 0;

		for (size_t j = 0; j < COUNT(query_separators); j++)
			matching +=
				count_values(&rule->constraints.items[i], target->query,
					     query_separators[j], GLOB_NO_SEGMENTS | GLOB_FOLD_CASE)
					.matching;
		if (matching == 0)
			return false;
	}
	return true;
}

bool rule_denies(const struct rule *rule, uint32_t method, const struct target *target,
		 enum reading reading)
{
	struct rules one = { (struct rule *)rule, 1 };

	return rules_find(&one, true, method, target, reading);
}

const struct rule *rules_find(const struct rules *rules, bool denying, uint32_t method,
			      const struct target *target, enum reading reading)
{
	auto_buffer struct buffer bare = { 0 };

	if (rules->count == 0)
		return NULL;
	target_strip(&bare, span_of(target->readings[reading]));

	auto_free uint64_t *candidates =
		target->is_any ? NULL : rule_index_find(rules, buffer_span(&bare));
	for (size_t i = 0; (i = rule_index_next(candidates, i, rules->count)) < rules->count; i++)
		if (denying ?
			    denies(&rules->items[i], method, target, reading, buffer_span(&bare)) :
			    rule_allows(&rules->items[i], method, target, reading))
			return &rules->items[i];
	return NULL;
}
