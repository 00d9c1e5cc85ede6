#include "runtime/host/keeper/net/sweeps.h"

#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/number_set.h"

enum {
	SWEEPS_MAX = 512,
	RANGES_BYTES_MAX = 4096, /* in one record */
	FLUSH_MS = 10 * 1000,
	STRAGGLERS_MS = 5 * 1000, /* after a command's end, during which a flush is not put off */
	STRAGGLERS_FLUSH_MS = 20,
	FORGET_MS = 60 * 1000,
};

struct sweep {
	unsigned seen;
	uint64_t seen_at;
	uint32_t network; /* of an address sweep */
	struct number_set
		*folded; /* ports, or the low halves of addresses; NULL if there are none */
	uint64_t attempts;
	json_t *record; /* of the first of those */
	enum journal_stream stream;
	bool is_of_addresses;
};

struct sweeps {
	struct keeper *keeper;
	json_t *slots;     /* by what a sweep's connections share, its index; the oldest first */
	struct sweep *all; /* NULL until the first */
	struct event *flush;
	uint32_t ended; /* the last command to have ended */
	uint64_t hurry_until;
};

struct sweeps *sweeps_new(struct keeper *keeper)
{
	struct sweeps *sweeps = xcalloc(1, sizeof(*sweeps));

	sweeps->keeper = keeper;
	return sweeps;
}

static unsigned write_addresses(const struct sweep *sweep, unsigned *next, struct buffer *out)
{
	unsigned count = 0;

	for (unsigned first; buffer_length(out) < RANGES_BYTES_MAX &&
			     number_set_next_run(sweep->folded, next, &first);
	     count += *next - first)
		buffer_printf(out, *next - first > 1 ? "%s%s-%s" : "%s%s", count ? "," : "",
			      address_text(address_from_v4(sweep->network | first)).text,
			      address_text(address_from_v4(sweep->network | (*next - 1))).text);
	return count;
}

/* Attempts that repeated a port are counted in the first record. */
static void write_out(struct sweeps *sweeps, struct sweep *sweep)
{
	json_auto_t *records = must(json_array());
	json_t *record;
	size_t index;

	for (unsigned next = 0; sweep->folded;) {
		auto_buffer struct buffer ranges = { 0 };
		unsigned count =
			sweep->is_of_addresses ?
				write_addresses(sweep, &next, &ranges) :
				number_set_write(sweep->folded, &next, RANGES_BYTES_MAX, &ranges);

		if (count == 0)
			break;
		record = must(json_copy(sweep->record));
		json_put_text(record, "time", clock_stamp(0).text);
		json_put_text(record, sweep->is_of_addresses ? "hosts" : "ports",
			      buffer_text(&ranges));
		json_put_number(record, "count", count);
		json_array_append_new(records, record);
		sweep->attempts -= count;
	}
	json_array_foreach(records, index, record) {
		json_put_number(record, "count",
				json_number(record, "count") + (index == 0 ? sweep->attempts : 0));
		journal_append(&sweeps->keeper->journal, sweep->stream, json_incref(record));
	}
	free(take_pointer(&sweep->folded));
	json_decref(take_pointer(&sweep->record));
	sweep->attempts = 0;
}

static void flush(int fd, short what, void *argument)
{
	struct sweeps *sweeps = argument;

	event_drop(&sweeps->flush);
	for (size_t i = 0; i < json_object_size(sweeps->slots); i++)
		if (sweeps->all[i].folded)
			write_out(sweeps, &sweeps->all[i]);
}

void sweeps_flush(struct sweeps *sweeps, uint32_t command)
{
	sweeps->ended = command;
	sweeps->hurry_until = clock_milliseconds() + STRAGGLERS_MS;
	flush(-1, 0, sweeps);
}

static const char *field(const struct note *note, enum note_field which)
{
	return note->fields[which] ? note->fields[which] : "";
}

/* A detail names the port and the address, so it is compared without its digits. */
static char *key_of(const struct note *note, const char *place)
{
	struct buffer key = { 0 };

	buffer_printf(&key, "%u %u %s %s %s %.255s %.255s ", note->command, note->verdict, place,
		      field(note, NOTE_PROTOCOL), field(note, NOTE_OUTCOME), field(note, NOTE_RULE),
		      field(note, NOTE_BINARY));
	for (struct span rest = span_first(span_of(field(note, NOTE_DETAIL)), 255), words;
	     span_next(&rest, "0123456789", &words);)
		buffer_add_span(&key, words);
	return buffer_take_text(&key);
}

static struct sweep *count_in(struct sweeps *sweeps, const struct note *note, const char *place)
{
	auto_free char *key = key_of(note, place);
	json_t *slot = json_object_get(sweeps->slots, key);
	size_t index = slot ? (size_t)json_integer_value(slot) : json_object_size(sweeps->slots);
	uint64_t now = clock_milliseconds();

	if (index == SWEEPS_MAX) {
		void *oldest = json_object_iter(sweeps->slots);

		index = (size_t)json_integer_value(json_object_iter_value(oldest));
		json_object_del(sweeps->slots, json_object_iter_key(oldest));
		write_out(sweeps, &sweeps->all[index]);
	}

	struct sweep *sweep = &sweeps->all[index];
	if (!slot)
		json_object_set_new_nocheck(sweeps->slots, key, json_integer((json_int_t)index));
	sweep->seen = slot && now < sweep->seen_at + FORGET_MS ? sweep->seen + 1 : 1;
	sweep->seen_at = now;
	return sweep->seen > SWEEP_UNFOLDED ? sweep : NULL;
}

static void add(struct sweeps *sweeps, struct sweep *sweep, const struct note *note,
		uint16_t number)
{
	static const char *const of_one[] = { "host", "address", "port", "detail", "fix" };

	if (!sweep->folded) {
		sweep->folded = xcalloc(1, sizeof(*sweep->folded));
		sweep->record = note_record(note);
		sweep->stream = note->verdict == NOTE_ALLOWED ? JOURNAL_NETWORK : JOURNAL_DENIALS;
		json_put_text(sweep->record, "since", json_text(sweep->record, "time"));
		for (size_t i = 0; i < COUNT(of_one); i++)
			if (sweep->is_of_addresses ? i != 2 : i >= 2)
				json_object_del(sweep->record, of_one[i]);
	}
	number_set_add(sweep->folded, number);
	sweep->attempts++;
	if (!sweeps->flush)
		event_after(sweeps->keeper->loop, &sweeps->flush,
			    note->command == sweeps->ended && sweep->seen_at < sweeps->hurry_until ?
				    STRAGGLERS_FLUSH_MS :
				    FLUSH_MS,
			    flush, sweeps);
}

bool sweeps_fold(struct sweeps *sweeps, const struct note *note)
{
	const char *outcome = field(note, NOTE_OUTCOME);
	struct address address;

	if (note->kind != NOTE_CONNECT ||
	    (note->verdict != NOTE_DENIED && (!*outcome || strcmp(outcome, OUTCOME_OPEN) == 0)))
		return false;
	if (!sweeps->slots) {
		sweeps->slots = must(json_object());
		sweeps->all = xcalloc(SWEEPS_MAX, sizeof(*sweeps->all));
	}

	auto_free char *host =
		xformat("%.255s %.45s", field(note, NOTE_HOST), field(note, NOTE_ADDRESS));
	struct sweep *sweep = count_in(sweeps, note, host);
	if (sweep) {
		sweep->is_of_addresses = false;
		add(sweeps, sweep, note, note->port);
		return true;
	}
	if (!address_parse(span_of(field(note, NOTE_HOST)), &address) || !address_is_v4(address))
		return false;

	auto_free char *network = xformat("%x/%u", address_to_v4(address) >> 16, note->port);
	if (!(sweep = count_in(sweeps, note, network)))
		return false;
	sweep->is_of_addresses = true;
	sweep->network = address_to_v4(address) & 0xffff0000;
	add(sweeps, sweep, note, (uint16_t)address_to_v4(address));
	return true;
}
