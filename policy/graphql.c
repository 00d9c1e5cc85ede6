/*
 * Whatever lies deeper than the root is skipped by counting brackets, so there is no recursion, and
 * only strings and comments have to be understood exactly.
 */
#include "policy/graphql.h"

#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

struct lexer {
	struct span rest, token; /* the token is empty at the end, and after an error */
	bool failed;
};

struct definition {
	struct span kind, name;
	LIST(struct span) fields, spreads;
	const struct definition *visited_for;
};

/* Each returns the string's length, or 0 if it does not end. */
static size_t block_string_length(struct span text)
{
	for (size_t i = 3; i < text.length; i++) {
		if (span_starts(span_after(text, i), "\\\"\"\""))
			i += 3;
		else if (span_starts(span_after(text, i), "\"\"\""))
			return i + 3;
	}
	return 0;
}

static size_t string_length(struct span text)
{
	for (size_t i = 1; i < text.length && text.data[i] != '\n' && text.data[i] != '\r'; i++) {
		if (text.data[i] == '"')
			return i + 1;
		i += text.data[i] == '\\';
	}
	return 0;
}

/* Servers disagree on whether a bare CR, or a separator that is not ASCII, ends a comment. */
static void skip_ignored(struct lexer *lexer)
{
	for (struct span comment;;) {
		lexer->rest = span_after(lexer->rest, span_while(lexer->rest, " \t\r\n,"));
		if (!span_starts(lexer->rest, "#"))
			return;
		span_split(lexer->rest, '\n', &comment, &lexer->rest);
		lexer->failed |= span_until(comment, "\r\f\v") + 1 < comment.length ||
				 span_find(comment, span_of("\xe2\x80\xa8")) < comment.length ||
				 span_find(comment, span_of("\xe2\x80\xa9")) < comment.length;
	}
}

static void next(struct lexer *lexer)
{
	skip_ignored(lexer);

	struct span rest = lexer->rest;
	size_t length = span_starts(rest, "\"\"\"") ? block_string_length(rest) :
			span_starts(rest, "\"")     ? string_length(rest) :
			span_starts(rest, "...")    ? 3 :
						      span_while(rest, NAME_BYTES);

	if (length == 0)
		length = span_while(span_first(rest, 1), "!$&():=@[]{}|.+-");
	lexer->failed |= length == 0 && rest.length > 0;
	span_take(&lexer->rest, lexer->failed ? 0 : length, &lexer->token);
}

static bool accept(struct lexer *lexer, const char *token)
{
	if (!span_is(lexer->token, token))
		return false;
	next(lexer);
	return true;
}

static bool at_name(const struct lexer *lexer)
{
	return span_while(lexer->token, NAME_BYTES) > 0;
}

static struct span take_name(struct lexer *lexer)
{
	struct span name = lexer->token;

	lexer->failed |= !at_name(lexer);
	next(lexer);
	return name;
}

static void skip_group(struct lexer *lexer, const char *opening, const char *closing)
{
	if (!accept(lexer, opening))
		return;
	for (size_t depth = 1; depth > 0 && !lexer->failed; next(lexer)) {
		lexer->failed |= lexer->token.length == 0;
		depth += span_is(lexer->token, opening);
		depth -= span_is(lexer->token, closing);
	}
}

static void skip_directives(struct lexer *lexer)
{
	while (accept(lexer, "@")) {
		take_name(lexer);
		skip_group(lexer, "(", ")");
	}
}

/* The braces of an inline fragment only group what still belongs to the root. */
static void read_root(struct arena *arena, struct lexer *lexer, struct definition *definition)
{
	lexer->failed |= !accept(lexer, "{");
	for (size_t depth = 1; depth > 0 && !lexer->failed;) {
		lexer->failed |= definition->fields.count + definition->spreads.count > CALLS_MAX;
		if (accept(lexer, "}")) {
			depth--;
		} else if (!accept(lexer, "...")) {
			struct span name = take_name(lexer);

			*list_append(arena, &definition->fields) =
				accept(lexer, ":") ? take_name(lexer) : name;
			skip_group(lexer, "(", ")");
			skip_directives(lexer);
			skip_group(lexer, "{", "}");
		} else if (at_name(lexer) && !span_is(lexer->token, "on")) {
			*list_append(arena, &definition->spreads) = take_name(lexer);
			skip_directives(lexer);
		} else {
			if (accept(lexer, "on"))
				take_name(lexer);
			skip_directives(lexer);
			lexer->failed |= !accept(lexer, "{");
			depth++;
		}
	}
}

static void read_definition(struct arena *arena, struct lexer *lexer, struct definition *definition)
{
	definition->kind = at_name(lexer) ? take_name(lexer) : span_of("query");
	definition->name = at_name(lexer) ? take_name(lexer) : span_of("");
	if (span_is(definition->kind, "fragment")) {
		lexer->failed |= !accept(lexer, "on");
		take_name(lexer);
	} else if (!span_is(definition->kind, "query") && !span_is(definition->kind, "mutation") &&
		   !span_is(definition->kind, "subscription")) {
		lexer->failed = true;
	}
	skip_group(lexer, "(", ")");
	skip_directives(lexer);
	read_root(arena, lexer, definition);
}

struct document {
	struct definition *items;
	size_t count;
};

/* Of fragments that share a name, all are followed. Each is visited once for an operation. */
static bool collect(struct arena *arena, const struct document *document, struct definition *from,
		    const struct definition *operation, struct call call, struct calls *calls)
{
	from->visited_for = operation;
	for (size_t i = 0; i < from->fields.count && calls->count <= CALLS_MAX; i++) {
		call.subject =
			arena_copy(arena, from->fields.items[i].data, from->fields.items[i].length);
		*list_append(arena, calls) = call;
	}
	for (size_t i = 0; i < from->spreads.count; i++) {
		bool known = false;

		for (struct definition *to = document->items;
		     to < document->items + document->count; to++) {
			if (!span_is(to->kind, "fragment") ||
			    !span_same(to->name, from->spreads.items[i]))
				continue;
			known = true;
			if (to->visited_for != operation &&
			    !collect(arena, document, to, operation, call, calls))
				return false;
		}
		if (!known)
			return false;
	}
	return calls->count <= CALLS_MAX;
}

const char *graphql_read(struct arena *arena, struct span text, struct calls *calls)
{
	auto_arena struct arena scratch = { 0 };
	struct document document = { 0 };
	struct lexer lexer = { .rest = text };
	size_t before = calls->count, spreads = 0;

	for (next(&lexer); lexer.token.length > 0 && !lexer.failed;) {
		struct definition *definition = list_append(&scratch, &document);

		read_definition(&scratch, &lexer, definition);
		spreads += definition->spreads.count;
		if (document.count > GRAPHQL_DEFINITIONS_MAX || spreads > CALLS_MAX ||
		    definition->name.length > 256)
			return "its document is too elaborate";
	}
	if (lexer.failed)
		return "its document is not plain GraphQL";
	for (struct definition *one = document.items; one < document.items + document.count;
	     one++) {
		struct call call = { arena_copy(arena, one->kind.data, one->kind.length), "",
				     arena_copy(arena, one->name.data, one->name.length) };

		if (!span_is(one->kind, "fragment") &&
		    !collect(arena, &document, one, one, call, calls))
			return "it uses an unknown fragment, or has too many root fields";
	}
	return calls->count > before ? NULL : "it holds no query";
}
