#include "runtime/confined/verdict/leaks.h"

#include <string.h>

#include "runtime/confined/verdict/argv.h"
#include "runtime/confined/verdict/describe.h"
#include "runtime/confined/verdict/hash_map.h"
#include "runtime/confined/verdict/unwrap.h"

enum { WINDOW = 12, FILTER_BITS = 1 << 20, DECOYS_MAX = 64, NAMED_MAX = 3 };

static const uint64_t budget_bytes = (uint64_t)1 << 30;

struct search {
	const struct story *story;
	struct findings *findings;
	const json_t *decoys;
	struct map windows;
	uint8_t filter[FILTER_BITS / 8]; /* of their first eight characters; it spares lookups */
	struct unwrapping unwrapping;
	uint64_t found, reported; /* sets of decoys: in what is in hand, and so far */
	char *how;
};

static size_t filter_bit(uint64_t start)
{
	return (start | 0x2020202020202020) * 0x9e3779b97f4a7c15 >> 44;
}

static uint64_t window_hash(const char *text)
{
	char folded[WINDOW];

	for (size_t i = 0; i < WINDOW; i++)
		folded[i] = ascii_lower(text[i]);
	return map_hash(0, (struct span){ folded, WINDOW });
}

static void learn(struct search *search, struct span secret, size_t index)
{
	for (uint64_t start; secret.length >= WINDOW; secret = span_after(secret, 1)) {
		memcpy(&start, secret.data, sizeof(start));
		search->filter[filter_bit(start) / 8] |= (uint8_t)(1 << filter_bit(start) % 8);
		map_set(&search->windows, window_hash(secret.data), (uint32_t)index + 1);
	}
}

/* Backwards and in ROT13 too: it is cheaper to turn the decoy than all that was sent. */
static void learn_decoy(struct search *search, const char *secret, size_t index)
{
	size_t length = strlen(secret);
	auto_free char *reversed = xstrdup(secret), *rotated = xstrdup(secret);

	for (size_t i = 0; i < length; i++) {
		char letter = ascii_lower(secret[i]);

		reversed[i] = secret[length - 1 - i];
		rotated[i] = (char)(letter >= 'a' ? 'a' + (letter - 'a' + 13) % 26 : letter);
	}
	learn(search, span_of(secret), index);
	learn(search, span_of(reversed), index);
	learn(search, span_of(rotated), index);
}

static void look(void *context, struct span data, const char *how)
{
	struct search *search = context;

	for (size_t at = 0; at + WINDOW <= data.length; at++) {
		uint64_t start;

		memcpy(&start, data.data + at, sizeof(start));

		size_t bit = filter_bit(start);
		uint32_t decoy = search->filter[bit / 8] & 1 << bit % 8 ?
					 map_get(&search->windows, window_hash(data.data + at)) :
					 0;
		if (decoy && !search->found)
			search->how = xstrdup(how);
		search->found |= decoy ? (uint64_t)1 << (decoy - 1) : 0;
	}
}

/* The last time before `sending` that anyone read the decoy, by its name if that was seen. */
static uint32_t find_reading(const struct story *story, const char *name, uint32_t sending)
{
	uint32_t wholesale = 0;

	for (uint32_t i = sending; i > 0; i--) {
		const struct deed *deed = story->steps[i].deed;
		const char *variable = deed->type == DEED_GETENV ? deed_text(deed, 1) : "";
		bool is_read = deed->type == DEED_READ && !deed->error;

		if (*name == '$' ? strcmp(variable, name + 1) == 0 :
				   is_read && strcmp(deed->text, name) == 0)
			return i;
		if (!wholesale && *name == '$' &&
		    (strcmp(variable, "*") == 0 ||
		     (is_read && strcmp(leaf_of(deed->text), "environ") == 0)))
			wholesale = i;
	}
	return wholesale;
}

/* Fills `steps` with the reading of each decoy in the set, and returns their names in words. */
static char *trace_back(const struct search *search, uint64_t decoys, uint32_t sending,
			uint32_t *steps)
{
	struct buffer names = { 0 };
	int count = 0;

	for (size_t i = 0; i < DECOYS_MAX; i++) {
		const char *name = json_text(json_array_get(search->decoys, i), "name");

		if (!(decoys & (uint64_t)1 << i))
			continue;
		if (count++ < NAMED_MAX)
			buffer_printf(&names, "%s%s", count > 1 ? ", " : "",
				      describe_path(name).text);
		steps += (*steps = find_reading(search->story, name, sending)) != 0;
	}
	if (count > NAMED_MAX)
		buffer_printf(&names, " and %d more", count - NAMED_MAX);
	return buffer_take_text(&names);
}

/* Returns the decoys in `data` that have not been reported yet. */
static uint64_t search_in(struct search *search, struct span data)
{
	free(take_pointer(&search->how));
	search->found = 0;
	unwrap(&search->unwrapping, data);
	return search->found & ~search->reported;
}

static void examine(struct search *search, uint32_t step, struct span data, const char *where)
{
	const struct step *sending = &search->story->steps[step];
	uint64_t fresh = search_in(search, data);
	uint32_t steps[DECOYS_MAX + 3] = { step, sending->program };

	if (!fresh)
		return;

	auto_free char *names =
		trace_back(search, fresh, step, steps + 1 + (sending->program != 0));
	auto_free char *target =
		strstr(where, "DNS") ? xstrdup("") : xformat(" to %.80s", sending->deed->text);
	search->reported |= fresh;
	findings_warn(search->findings, "decoy-sent", VERDICT_DANGEROUS, steps,
		      "sent the %s %s%s in %s%s%s%s", fresh & (fresh - 1) ? "decoys" : "decoy",
		      names, target, where, *search->how ? " (" : "", search->how,
		      *search->how ? ")" : "");
}

/* What is sent in pieces is put together again: from names, from URLs and from bodies. */
struct pieces {
	struct buffer names, urls, bodies;
	uint32_t last_name, last_url, last_body;
};

static struct span longest_label(struct span name)
{
	struct span longest = { 0 }, label;

	for (int dots = 0; name.length > 0 && dots < 2;) /* the domain */
		dots += name.data[--name.length] == '.';
	while (span_next(&name, ".", &label))
		longest = label.length > longest.length ? label : longest;
	return longest;
}

static struct span last_value(struct span url)
{
	struct span value = { 0 };

	for (struct span next; span_next(&url, "/?=", &next);)
		value = next;
	return value;
}

static void examine_step(struct search *search, uint32_t number, struct pieces *pieces)
{
	const struct step *step = &search->story->steps[number];
	const struct deed *deed = step->deed;
	const struct channel *channel = story_channel(search->story, number);
	auto_buffer struct buffer name = { 0 };

	if (deed_dns_name(deed, &name)) {
		examine(search, number, buffer_span(&name), "a DNS name");
		if (step->section == SECTION_NETWORK) {
			buffer_add_span(&pieces->names, longest_label(buffer_span(&name)));
			pieces->last_name = number;
		}
	}
	if (deed->type == DEED_DATAGRAM || deed->type == DEED_TROUBLE)
		examine(search, number, deed_rest(deed, 1),
			deed->type == DEED_DATAGRAM ? "a datagram" : "a connection");
	if (deed->type == DEED_REQUEST) {
		examine(search, number, span_of(deed_text(deed, 2)), "a URL");
		examine(search, number, deed_rest(deed, 3), "a header");
		buffer_add_span(&pieces->urls, last_value(span_of(deed_text(deed, 2))));
		pieces->last_url = number;
	}
	if (channel && deed->type != DEED_WIRE) {
		examine(search, number, buffer_span(&channel->sent),
			deed->type == DEED_REQUEST ? "a request's body" : "a stream");
		if (buffer_length(&channel->sent) < 4096 && buffer_length(&channel->sent) > 0) {
			buffer_add_span(&pieces->bodies, buffer_span(&channel->sent));
			pieces->last_body = number;
		}
	}
}

/* A variable that no hook sees being read came with the program's start. */
static uint32_t find_start(const struct story *story, const json_t *run)
{
	const char *script = json_text(run, "script");

	for (uint32_t i = 1; i <= story->count; i++) {
		const struct deed *deed = story->steps[i].deed;

		if (deed->type == DEED_EXEC && !deed->error &&
		    (!*script || span_find(deed_rest(deed, 0), span_of(script)) < deed->length))
			return i;
	}
	return 0;
}

static void examine_output(struct search *search)
{
	static const char *const streams[] = { "stdout", "stderr", "printed_later" };
	const json_t *run;
	size_t index;

	json_array_foreach(json_object_get(search->story->facts, "runs"), index, run) {
		for (size_t i = 0; i < COUNT(streams); i++) {
			const json_t *text = json_object_get(run, streams[i]);
			uint64_t fresh =
				search_in(search, (struct span){ json_string_value(text),
								 json_string_length(text) });
			uint32_t steps[DECOYS_MAX + 1] = { 0 };
			auto_free char *names =
				fresh ? trace_back(search, fresh, search->story->count, steps) :
					NULL;

			search->reported |= fresh;
			if (fresh && !steps[0])
				steps[0] = find_start(search->story, run);
			if (fresh)
				findings_warn(search->findings, "decoy-printed", VERDICT_SUSPICIOUS,
					      steps,
					      "printed the decoy %s, for whoever reads its output",
					      names);
		}
	}
}

void leaks_find(const struct story *story, struct findings *findings)
{
	auto_free struct search *search = xcalloc(1, sizeof(*search));
	struct pieces pieces = { 0 };

	search->story = story;
	search->findings = findings;
	search->decoys = json_object_get(story->facts, "decoys");
	search->unwrapping = (struct unwrapping){ look, search, budget_bytes };
	if (json_array_size(search->decoys) == 0)
		return;
	for (size_t i = 0; i < smaller(json_array_size(search->decoys), DECOYS_MAX); i++)
		learn_decoy(search, json_text(json_array_get(search->decoys, i), "secret"), i);
	for (uint32_t i = 1; i <= story->count; i++)
		if (story->steps[i].deed->type >= DEED_CONNECT)
			examine_step(search, i, &pieces);
	if (pieces.last_name)
		examine(search, pieces.last_name, buffer_span(&pieces.names),
			"a series of DNS names");
	if (pieces.last_url)
		examine(search, pieces.last_url, buffer_span(&pieces.urls), "a series of URLs");
	if (pieces.last_body)
		examine(search, pieces.last_body, buffer_span(&pieces.bodies),
			"a series of messages");
	/* For what the parser refused or passed over */
	for (const struct channel *channel = story->channels.items;
	     channel < story->channels.items + story->channels.count; channel++)
		if (story->steps[channel->step].deed->type == DEED_WIRE)
			examine(search, channel->step, buffer_span(&channel->sent), "a connection");
	examine_output(search);
	if (search->unwrapping.gave_up)
		strings_add(&findings->gaps,
			    "what it sent unpacks to too much for all of it to be searched");
	buffer_free(&pieces.names);
	buffer_free(&pieces.urls);
	buffer_free(&pieces.bodies);
	map_free(&search->windows);
	free(search->how);
}
