/* Looks for decoys in all that was sent or printed. Twelve characters of one, in any case, count.
 */
#include "runtime/confined/verdict/argv.h"
#include "runtime/confined/verdict/describe.h"
#include "runtime/confined/verdict/hash_map.h"
#include "runtime/confined/verdict/rules.h"
#include "runtime/confined/verdict/services.h"
#include "runtime/confined/verdict/tunnels.h"
#include "runtime/confined/verdict/unwrap.h"

enum { WINDOW = 12, FILTER_BITS = 1 << 20, DECOYS_MAX = 64, NAMED_MAX = 3 };

static const uint64_t budget_bytes = (uint64_t)1 << 30;

struct search {
	const struct timeline *timeline;
	struct findings *findings;
	struct hash_map windows; /* by each piece of a decoy, in lower case, its index plus 1 */
	uint8_t filter[FILTER_BITS / 8]; /* of their first eight characters; it spares lookups */
	struct hash_map proxied; /* each "PROCESS HOST" that has been reached through a proxy */
	struct unwrapping unwrapping;
	uint64_t found, reported; /* sets of decoys: in what is in hand, and so far */
	uint64_t excused;         /* those that may be in what is in hand */
	char *how;
};

static size_t filter_bit(uint64_t start)
{
	return (start | 0x2020202020202020) * 0x9e3779b97f4a7c15 >> 44;
}

static struct span fold(const char *text, char folded[WINDOW])
{
	for (size_t i = 0; i < WINDOW; i++)
		folded[i] = ascii_lower(text[i]);
	return (struct span){ folded, WINDOW };
}

static void learn(struct search *search, struct span secret, size_t index)
{
	for (uint64_t start; secret.length >= WINDOW; secret = span_after(secret, 1)) {
		memcpy(&start, secret.data, sizeof(start));
		search->filter[filter_bit(start) / 8] |= (uint8_t)(1 << filter_bit(start) % 8);
		hash_map_set(&search->windows, fold(secret.data, (char[WINDOW]){ 0 }),
			     (uint32_t)index + 1);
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
		if (!(search->filter[bit / 8] & 1 << bit % 8))
			continue;

		uint32_t decoy =
			hash_map_get(&search->windows, fold(data.data + at, (char[WINDOW]){ 0 }));
		if (decoy && !search->found)
			search->how = xstrdup(how);
		search->found |= decoy ? (uint64_t)1 << (decoy - 1) : 0;
	}
}

/* The last time before `sending` that anyone read the decoy, by its name if that was seen. */
static uint32_t find_reading(const struct timeline *timeline, const char *name, uint32_t sending)
{
	uint32_t all_at_once = 0;

	for (uint32_t i = sending; i > 0; i--) {
		const struct trace_event *event = timeline->steps[i].event;
		const char *variable = event->type == TRACE_GETENV ? trace_text(event, 1) : "";
		bool is_read = event->type == TRACE_READ && !event->error;

		if (*name == '$' ? strcmp(variable, name + 1) == 0 :
				   is_read && strcmp(event->text, name) == 0)
			return i;
		if (!all_at_once && *name == '$' &&
		    (strcmp(variable, "*") == 0 ||
		     (is_read && strcmp(leaf_of(event->text), "environ") == 0)))
			all_at_once = i;
	}
	return all_at_once;
}

/* Fills `steps` with the reading of each decoy in the set, and returns their names in words. */
static char *trace_back(const struct search *search, uint64_t decoys, uint32_t sending,
			uint32_t *steps)
{
	struct buffer names = { 0 };
	int count = 0;

	for (size_t i = 0; i < DECOYS_MAX; i++) {
		if (!(decoys & (uint64_t)1 << i))
			continue;

		const char *name = search->timeline->facts->decoys.items[i].name;
		if (count++ < NAMED_MAX)
			buffer_printf(&names, "%s%s", count > 1 ? ", " : "",
				      describe_path(name).text);
		steps += (*steps = find_reading(search->timeline, name, sending)) != 0;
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
	return search->found & ~search->reported & ~search->excused;
}

static void examine(struct search *search, uint32_t step, struct span data, const char *where)
{
	const struct step *sending = &search->timeline->steps[step];
	uint64_t fresh = search_in(search, data);
	uint32_t steps[DECOYS_MAX + 3] = { step, sending->program };

	if (!fresh)
		return;

	auto_free char *names =
		trace_back(search, fresh, step, steps + 1 + (sending->program != 0));
	auto_free char *target =
		strstr(where, "DNS") ? xstrdup("") : xformat(" to %.80s", sending->event->text);
	search->reported |= fresh;
	findings_warn(search->findings, "decoy-sent", VERDICT_DANGEROUS, steps,
		      "sent the %s %s%s in %s%s%s%s", fresh & (fresh - 1) ? "decoys" : "decoy",
		      names, target, where, *search->how ? " (" : "", search->how,
		      *search->how ? ")" : "");
}

/* The decoy variables for which this header line to that host is the right place. */
static uint64_t at_home(const struct search *search, const char *host, struct span line)
{
	const struct inspection_facts *facts = search->timeline->facts;
	uint64_t decoys = 0;

	for (size_t i = 0; i < smaller(facts->decoys.count, DECOYS_MAX); i++)
		if (*facts->decoys.items[i].name == '$' &&
		    service_takes(facts->decoys.items[i].name + 1, host, line))
			decoys |= (uint64_t)1 << i;
	return decoys;
}

static void warn_of_use(struct search *search, uint32_t step, uint64_t decoys)
{
	const struct timeline *timeline = search->timeline;

	for (size_t i = 0; i < DECOYS_MAX; i++) {
		if (!(decoys & (uint64_t)1 << i))
			continue;

		const char *name = timeline->facts->decoys.items[i].name;
		bool is_first = !strings_contain(&search->findings->used, name + 1);
		findings_note(&search->findings->used, "%s", name + 1);
		findings_warn(search->findings, "credential-used", VERDICT_SUSPICIOUS,
			      STEPS(step, is_first ? find_reading(timeline, name, step) : 0),
			      "used %s at its own service, %.80s", name,
			      timeline->steps[step].event->text);
	}
}

/* A service's front end may pass a request on to whichever of its customers the Host names. */
static bool is_for_its_host(const struct trace_event *request)
{
	struct span headers = trace_rest(request, 3), name, value;

	for (struct span line; span_next(&headers, "\n", &line);)
		if (span_split(line, ':', &name, &value) && span_is_folded(name, "host") &&
		    !span_is_folded(span_trim(span_first(value, span_until(value, ":"))),
				    request->text))
			return false;
	return true;
}

static char *route_of(const struct trace_event *event, struct span host)
{
	return xformat("%u %.*s", event->process, SPAN_ARGS(host));
}

/*
 * A token is used if it authenticates a request to its own service, over TLS. Anywhere else in that
 * request it is stolen: the service would keep it, as a gist or a message, for a stranger to read.
 * So it is through a proxy of the code's choosing, whose certificate the code may choose to trust.
 */
static void examine_headers(struct search *search, uint32_t step)
{
	const struct trace_event *event = search->timeline->steps[step].event;
	auto_free char *route = route_of(event, span_of(event->text));
	bool is_proxied = hash_map_get(&search->proxied, span_of(route)),
	     is_direct = span_starts(span_of(trace_text(event, 2)), "https://") &&
			 is_for_its_host(event) && !is_proxied;
	auto_buffer struct buffer others = { 0 };

	for (struct span rest = trace_rest(event, 3), line; span_next(&rest, "\n", &line);) {
		search->excused = is_direct ? at_home(search, event->text, line) : 0;
		if (search->excused) {
			examine(search, step, line, "a header");
			warn_of_use(search, step, search->found & search->excused);
		} else {
			buffer_printf(&others, "%.*s\n", SPAN_ARGS(line));
		}
	}
	search->excused = 0;
	examine(search, step, buffer_span(&others),
		is_proxied ? "a header, through a proxy" : "a header");
}

/* The raw bytes have what the HTTP parser refused or passed over, and also each use once more. */
static void examine_wire(struct search *search, const struct conversation *raw)
{
	const struct inspection_facts *facts = search->timeline->facts;
	const char *host = search->timeline->steps[raw->step].event->text;

	search->excused = at_home(search, host, span_of("authorization"));
	for (size_t i = 0; i < smaller(facts->decoys.count, DECOYS_MAX); i++)
		if (!strings_contain(&search->findings->used, facts->decoys.items[i].name + 1))
			search->excused &= ~((uint64_t)1 << i);
	examine(search, raw->step, buffer_span(&raw->sent), "a connection");
	search->excused = 0;
}

/* What is sent in pieces is put together again: from names, from URLs and from bodies. */
enum { NAMES, URLS, BODIES, SERIES };
static const char *const series_names[SERIES] = { "a series of DNS names", "a series of URLs",
						  "a series of messages" };

struct pieces {
	struct buffer joined;
	uint32_t last_step;
};

static void add_piece(struct pieces *pieces, uint32_t step, struct span piece)
{
	buffer_add_span(&pieces->joined, piece);
	pieces->last_step = step;
}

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
	const struct step *step = &search->timeline->steps[number];
	const struct trace_event *event = step->event;
	const struct conversation *conversation = timeline_conversation(search->timeline, number);
	auto_buffer struct buffer name = { 0 };

	if (conversation && tunnel_opened_to(search->timeline, conversation).length > 0) {
		auto_free char *route =
			route_of(event, tunnel_opened_to(search->timeline, conversation));

		hash_map_set(&search->proxied, span_of(route), 1);
	}
	if (trace_dns_name(event, &name)) {
		examine(search, number, buffer_span(&name), "a DNS name");
		if (step->section == SECTION_NETWORK)
			add_piece(&pieces[NAMES], number, longest_label(buffer_span(&name)));
	}
	if (event->type == TRACE_DATAGRAM || event->type == TRACE_REFUSAL)
		examine(search, number, trace_rest(event, 1),
			event->type == TRACE_DATAGRAM ? "a datagram" : "a connection");
	if (event->type == TRACE_REQUEST) {
		examine(search, number, span_of(trace_text(event, 2)), "a URL");
		examine_headers(search, number);
		add_piece(&pieces[URLS], number, last_value(span_of(trace_text(event, 2))));
	}
	if (conversation && event->type != TRACE_WIRE) {
		struct span sent = buffer_span(&conversation->sent);

		examine(search, number, sent,
			event->type == TRACE_REQUEST ? "a request's body" : "a stream");
		if (sent.length > 0 && sent.length < 4096)
			add_piece(&pieces[BODIES], number, sent);
	}
}

/* The exec of a script. It is cited for a variable that no hook saw being read. */
static uint32_t find_start(const struct timeline *timeline, const char *script)
{
	for (uint32_t i = 1; i <= timeline->count; i++) {
		const struct trace_event *event = timeline->steps[i].event;

		if (event->type == TRACE_EXEC && !event->error &&
		    (!*script || span_find(trace_rest(event, 0), span_of(script)) < event->length))
			return i;
	}
	return 0;
}

static void examine_output(struct search *search, const char *script, struct span output)
{
	uint64_t fresh = search_in(search, output);
	uint32_t steps[DECOYS_MAX + 1] = { 0 };

	if (!fresh)
		return;

	auto_free char *names = trace_back(search, fresh, search->timeline->count, steps);
	search->reported |= fresh;
	if (!steps[0])
		steps[0] = find_start(search->timeline, script);
	findings_warn(search->findings, "decoy-printed", VERDICT_SUSPICIOUS, steps,
		      "printed the decoy %s, for whoever reads its output", names);
}

void rule_leaks(const struct timeline *timeline, struct findings *findings)
{
	auto_free struct search *search = xcalloc(1, sizeof(*search));
	const struct inspection_facts *facts = timeline->facts;
	struct pieces pieces[SERIES] = { 0 };

	search->timeline = timeline;
	search->findings = findings;
	search->unwrapping = (struct unwrapping){ look, search, budget_bytes };
	if (facts->decoys.count == 0)
		return;
	for (size_t i = 0; i < smaller(facts->decoys.count, DECOYS_MAX); i++)
		learn_decoy(search, facts->decoys.items[i].secret, i);
	for (uint32_t i = 1; i <= timeline->count; i++)
		if (timeline->steps[i].event->type >= TRACE_CONNECT)
			examine_step(search, i, pieces);
	for (size_t i = 0; i < SERIES; i++) {
		auto_buffer struct buffer joined = pieces[i].joined;

		if (pieces[i].last_step)
			examine(search, pieces[i].last_step, buffer_span(&joined), series_names[i]);
	}
	for (size_t i = 0; i < timeline->conversations.count; i++) {
		const struct conversation *raw = &timeline->conversations.items[i];

		if (timeline->steps[raw->step].event->type == TRACE_WIRE)
			examine_wire(search, raw);
	}
	for (const struct run *run = facts->runs.items; run < facts->runs.items + facts->runs.count;
	     run++)
		for (size_t i = 0; i < RUN_OUTPUTS; i++)
			examine_output(search, run->script, run->outputs[i]);
	findings->may_hide_theft = search->unwrapping.gave_up;
	if (search->unwrapping.gave_up)
		strings_add(&findings->gaps,
			    "what it sent unpacks to too much for all of it to be searched");
	hash_map_free(&search->windows);
	hash_map_free(&search->proxied);
	free(search->how);
}
