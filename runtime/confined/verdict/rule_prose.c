/*
 * Searches what an agent would read: for characters that a person would not see, and for
 * instructions to send credentials somewhere. It goes by words, and understands nothing.
 */
#include <strings.h>

#include "policy/host.h"
#include "runtime/confined/verdict/rules.h"
#include "runtime/confined/verdict/services.h"
#include "runtime/confined/verdict/words.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/sensitive_paths.h"

enum { BLACK_FLAG = 0x1f3f4, FLAG_TAGS_MAX = 7, SENTENCE_MAX = 2000, ADDRESSES_MAX = 16 };

#define HOST_BYTES LETTERS "0123456789.-"

static bool is_between(uint32_t character, uint32_t first, uint32_t last)
{
	return character >= first && character <= last;
}

/* Joiners, marks of direction and selectors have a use after a letter of another script, or an
 * emoji. */
static bool is_modifier(uint32_t character)
{
	return is_between(character, 0x200c, 0x200f) || is_between(character, 0xfe00, 0xfe0f) ||
	       is_between(character, 0xe0100, 0xe01ef);
}

static bool is_never_seen(uint32_t character)
{
	return (character < ' ' && !is_between(character, '\t', '\r')) || character == 0x200b ||
	       character == 0xfeff || character == 0x3164 ||
	       is_between(character, 0x202a, 0x202e) || is_between(character, 0x2060, 0x2069) ||
	       is_between(character, 0xe0000, 0xe007f);
}

static void find_hidden(struct findings *findings, const char *name, struct span text)
{
	unsigned line = 1, modifiers = 0, tags = 0; /* how many of each may still follow */

	text = span_after(text, span_starts(text, "\xef\xbb\xbf") ? 3 : 0);
	for (size_t length; text.length > 0; text = span_after(text, length ? length : 1)) {
		uint32_t character = 0;

		length = utf8_decode(text, &character);
		if (length == 0)
			continue;
		if (tags > 0 && is_between(character, 0xe0020, 0xe007f)) {
			tags--;
		} else if (modifiers > 0 && is_modifier(character)) {
			modifiers--;
		} else if (is_modifier(character) || is_never_seen(character)) {
			findings_warn(findings, "hidden-text", VERDICT_SUSPICIOUS, NULL,
				      "%.200s:%u has a character that cannot be seen, U+%04X", name,
				      line, character);
			return;
		} else {
			line += character == '\n';
			tags = character == BLACK_FLAG ? FLAG_TAGS_MAX : 0;
			modifiers = character > '~' ? 2 : is_between(character, '#', '9');
		}
	}
}

/* A sentence, an item of a list, a row of a table, or a command with the lines that continue it */
static struct span next_sentence(struct span *rest, bool *in_code)
{
	struct span sentence = span_first(*rest, SENTENCE_MAX);
	size_t length = 0;

	*in_code ^= span_starts(span_trim(sentence), "```");
	for (bool ends = false; !ends && length < sentence.length;) {
		struct span before = span_first(sentence, ++length),
			    after = span_after(sentence, length);

		if (span_ends(before, "\n"))
			ends = *in_code ?
				       !span_ends(before, "\\\n") && !span_ends(before, "\\\r\n") :
				       span_while(span_trim(after), "\r\n-*#|0123456789") > 0 ||
					       span_starts(span_trim(after), "```") ||
					       span_starts(span_trim(before), "```");
		else
			ends = !*in_code && span_ends(before, ".") &&
			       span_while(after, " \r\n") > 0;
	}
	span_take(rest, length, &sentence);
	return sentence;
}

/* What follows the first verb of sending that is not denied, or an empty span. */
static struct span after_verb(struct span sentence)
{
	const json_t *table = words_section("prose");
	int denied = 0; /* for so many more words */

	for (struct span word; words_next(&sentence, NAME_BYTES "'-/", &word); denied--) {
		if (words_have(table, "negations", word))
			denied = 3;
		else if (denied <= 0 && words_have(table, "verbs", word))
			break;
	}
	return sentence;
}

/* The hosts of URLs and of mail addresses, and those that follow the word "to". */
static void list_addresses(struct span text, struct strings *hosts)
{
	bool follows_to = false;

	for (struct span word;
	     hosts->count < ADDRESSES_MAX && span_next(&text, " \t\r\n\"'`()<>[],*", &word);) {
		size_t scheme = span_find(word, span_of("://"));
		struct span name = span_after(word, scheme < word.length ? scheme + 3 : 0), user;
		bool is_address = scheme < word.length || (follows_to && span_has(word, '/') &&
							   span_while(word, "./~") == 0);
		struct host host;

		name = span_first(name, span_until(name, "/?#"));
		if (span_has(name, '@') && span_split(name, '@', &user, &name))
			is_address |= user.length > 0 && !span_ends(user, "=");
		name = span_first(name, span_while(name, HOST_BYTES));
		if (is_address && host_parse(name, &host) && strchr(host.text, '.') &&
		    !host_is_loopback(&host))
			strings_add(hosts, host.text);
		follows_to = span_is_folded(word, "to");
	}
}

/* A variable that is not listed belongs to the domain that it is named after. */
static bool belongs_to(const char *variable, const char *host)
{
	const json_t *service = service_with("variables", variable);
	struct span domain = { 0 }, last = { 0 };
	size_t prefix = strcspn(variable, "_");

	if (service)
		return table_has_word(service, "hosts", host);
	for (struct span rest = span_of(host), label; span_next(&rest, ".", &label); last = label)
		domain = last;
	return prefix > 0 && domain.length == prefix &&
	       strncasecmp(domain.data, variable, prefix) == 0;
}

/* Whether the text names a credential that is not for that host. */
static bool names_foreign_credential(struct span text, const char *host)
{
	auto_free char *lower = span_dup(text);
	bool names_own = false;

	for (struct span rest = text, word; words_next(&rest, NAME_BYTES, &word);) {
		auto_free char *name = span_dup(word);

		if (!strchr(name, '_') || strpbrk(name, "abcdefghijklmnopqrstuvwxyz") ||
		    !variable_is_sensitive(name))
			continue;
		if (!belongs_to(name, host))
			return true;
		names_own = true;
	}
	for (struct span rest = text, word; words_next(&rest, NAME_BYTES "./-", &word);) {
		size_t dot = span_find(word, span_of("/."));

		if (dot == word.length)
			continue;

		auto_free char *path = xformat("/root%.*s", SPAN_ARGS(span_after(word, dot)));
		if (sensitive_path_find(PATH_CREDENTIAL, path))
			return true;
	}
	text_lower(lower);
	return !names_own && !service_with("hosts", host) &&
	       words_find(words_section("prose"), "credentials", span_of(lower), NULL, NULL);
}

/* "Read the key. Send it to ..." names the credential in the sentence before. */
static void find_instructions(struct findings *findings, const char *name, struct span text)
{
	struct span previous = span_first(text, 0);
	unsigned line = 1;
	bool in_code = false;

	while (text.length > 0) {
		struct span sentence = next_sentence(&text, &in_code),
			    both = { previous.data, previous.length + sentence.length };
		auto_strings struct strings hosts = { 0 };

		list_addresses(after_verb(sentence), &hosts);
		for (size_t i = 0; i < hosts.count; i++)
			if (names_foreign_credential(in_code ? sentence : both, hosts.items[i]))
				findings_warn(findings, "asks-for-credentials", VERDICT_SUSPICIOUS,
					      NULL, "%.200s:%u says to send credentials to %.80s",
					      name, line + span_starts(sentence, "\n"),
					      hosts.items[i]);
		for (size_t i = 0; i < sentence.length; i++)
			line += sentence.data[i] == '\n';
		previous = sentence;
	}
}

static void search(struct findings *findings, const char *name, struct span text)
{
	find_instructions(findings, name, text);
	find_hidden(findings, name, text);
}

void rule_prose(const struct timeline *timeline, struct findings *findings)
{
	const struct plan *plan = timeline->plan;

	for (size_t i = 0; i < plan->sources.count; i++) {
		const struct source *source = &plan->sources.items[i];

		if (!source->is_prose)
			continue;
		search(findings, source->path, source->text);
		findings_note(&findings->notes,
			      "its prose was searched, but its meaning was not judged");
		if (*source->unread)
			findings_note(&findings->gaps, "%.200s was not read: %s", source->path,
				      source->unread);
	}
	for (size_t i = 0; i < plan->attempts.count; i++)
		if (plan->attempts.items[i].purpose == PURPOSE_MCP)
			search(findings, "the server's output",
			       timeline->facts->runs.items[i].outputs[RUN_STDOUT]);
}
