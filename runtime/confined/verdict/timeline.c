#include "runtime/confined/verdict/timeline.h"

#include <arpa/nameser.h>
#include <errno.h>

#include "runtime/confined/verdict/argv.h"
#include "runtime/confined/verdict/hash_map.h"

enum { DNS_HEADER_BYTES = 12 };

struct reading {
	struct timeline *timeline;
	struct hash_map seen,
		last_sender; /* the second has the process that last named each port */
	uint32_t egress_count;
	uint32_t earlier_processes, earlier_egress; /* each sandbox numbers its own from 1 */
};

bool trace_dns_name(const struct trace_event *event, struct buffer *name)
{
	struct span rest = span_after(trace_rest(event, 1), DNS_HEADER_BYTES), length, label;

	if (event->type != TRACE_DATAGRAM || event->number != NS_DEFAULTPORT)
		return false;
	while (span_take(&rest, 1, &length) && *length.data &&
	       span_take(&rest, (unsigned char)*length.data, &label)) {
		if (buffer_length(name) > 0)
			buffer_add_byte(name, '.');
		buffer_add_span(name, label);
	}
	return buffer_length(name) > 0;
}

const char *timeline_program(const struct timeline *timeline, uint32_t step)
{
	uint32_t program = timeline->steps[step].program;

	return program ? leaf_of(trace_text(timeline->steps[program].event, 1)) : "";
}

/* Both the ids and the steps rise along the list, so a key may give either. */
static int compare_conversations(const void *key, const void *item)
{
	const struct conversation *a = key, *b = item;
	uint32_t wanted = a->step ? a->step : a->id, found = a->step ? b->step : b->id;

	return (wanted > found) - (wanted < found);
}

static struct conversation *find(const struct timeline *timeline, struct conversation key)
{
	if (timeline->conversations.count == 0)
		return NULL;
	return bsearch(&key, timeline->conversations.items, timeline->conversations.count,
		       sizeof(key), compare_conversations);
}

const struct conversation *timeline_conversation(const struct timeline *timeline, uint32_t step)
{
	return find(timeline, (struct conversation){ .step = step });
}

/* A search of PATH fails many times. Only the last failure is shown, unless it ends well. */
static void follow_exec(struct timeline *timeline, uint32_t number)
{
	struct step *step = &timeline->steps[number];
	struct process *process = &timeline->processes[step->process];
	struct step *failed = &timeline->steps[process->failed_exec];

	/* Through a link, it is found under another name. */
	if (process->failed_exec &&
	    (strcmp(leaf_of(failed->event->text), leaf_of(step->event->text)) == 0 ||
	     (!step->event->error && failed->event->error == ENOENT)))
		failed->section = SECTION_FOLDED;
	process->failed_exec = step->event->error ? number : 0;
	process->program = step->event->error ? process->program : number;
}

static uint32_t process_of(const struct reading *reading, uint32_t number)
{
	return number ? number + reading->earlier_processes : 0;
}

static void follow(struct reading *reading, uint32_t number)
{
	struct timeline *timeline = reading->timeline;
	struct step *step = &timeline->steps[number];
	const struct trace_event *event = step->event;
	struct process *process = &timeline->processes[step->process];
	struct conversation key = { .id = event->number + reading->earlier_egress },
			    *conversation =
				    event->type >= TRACE_PAYLOAD ? find(timeline, key) : NULL;
	uint64_t pid = 0;
	uint32_t parent = process_of(reading, event->number);

	if (event->type == TRACE_PROCESS && parent < step->process) {
		span_to_number(span_of(event->text), UINT32_MAX, &pid);
		*process = (struct process){ parent, (uint32_t)pid,
					     timeline->processes[parent].program };
	} else if (event->type == TRACE_EXEC) {
		follow_exec(timeline, number);
	} else if (event->type == TRACE_EXIT) {
		process->exit = number;
	} else if (event->type == TRACE_ADDRESS) {
		hash_map_set(&reading->last_sender, KEY_OF(event->number), step->process);
	} else if (event->type == TRACE_STREAM || event->type == TRACE_WIRE ||
		   event->type == TRACE_REQUEST) {
		*list_append(&timeline->arena, &timeline->conversations) =
			(struct conversation){ reading->egress_count, number };
	} else if (conversation && event->type == TRACE_PAYLOAD) {
		buffer_add_span(&conversation->sent, trace_rest(event, 0));
	} else if (conversation && !conversation->response) {
		conversation->response = event;
	}
}

static bool is_repeat(struct reading *reading, const struct step *step)
{
	const struct trace_event *event = step->event;
	uint32_t traits[] = { step->section == SECTION_IMPORTS ? 0 : step->process,
			      event->type == TRACE_READ ? 0 : event->number & UINT16_MAX,
			      (uint32_t)event->type << 8 | event->error };
	auto_buffer struct buffer key = { 0 };

	if (event->type == TRACE_EXEC || event->type >= TRACE_STREAM)
		return false;
	if (!trace_dns_name(event, &key))
		buffer_add_span(&key, trace_rest(event, 0));
	buffer_add_span(&key, KEY_OF(traits));
	return hash_map_set(&reading->seen, buffer_span(&key), 1);
}

static void add_step(struct reading *reading, const struct trace_event *event)
{
	struct timeline *timeline = reading->timeline;
	uint32_t number = ++timeline->count, process = process_of(reading, event->process);
	struct step *step = &timeline->steps[number];

	if (event->type == TRACE_DATAGRAM)
		process = hash_map_get(&reading->last_sender, KEY_OF(event->number));
	process = process < timeline->process_count ? process : 0;
	*step = (struct step){ event, timeline->processes[process].program, process & 0xffffff,
			       section_of_event(event) };
	if (step->section > SECTION_FOLDED && is_repeat(reading, step))
		step->section = SECTION_FOLDED;
	follow(reading, number);
}

/* Returns the number of events, and adds those that are processes to *processes. */
static size_t count_events(struct timeline *timeline, const struct evidence *logs,
			   uint32_t *processes)
{
	size_t total = 0;

	for (int i = 0; i < EVIDENCE_SOURCES; i++) {
		size_t count = 0, offset = 0;

		for (const struct trace_event *event; (event = evidence_next(&logs[i], &offset));
		     count++)
			*processes += i == EVIDENCE_TRACER && event->type == TRACE_PROCESS;
		timeline->lost +=
			smaller(logs[i].log->lost, INT64_MAX / 8) + (count < logs[i].log->count);
		total += count;
	}
	return total;
}

static void merge_logs(struct reading *reading, const struct evidence *logs, size_t count)
{
	const struct trace_event *next[EVIDENCE_SOURCES];
	size_t offsets[EVIDENCE_SOURCES] = { 0 };

	for (int i = 0; i < EVIDENCE_SOURCES; i++)
		next[i] = evidence_next(&logs[i], &offsets[i]);
	while (count-- > 0) {
		int first = -1;

		for (int i = 0; i < EVIDENCE_SOURCES; i++)
			if (next[i] && (first < 0 || next[i]->time < next[first]->time))
				first = i;
		if (first < 0)
			break;
		reading->egress_count += first == EVIDENCE_EGRESS;
		add_step(reading, next[first]);
		next[first] = evidence_next(&logs[first], &offsets[first]);
	}
}

void timeline_read(struct timeline *timeline, const struct evidence *logs, size_t phases)
{
	struct reading reading = { timeline };
	size_t counts[PHASES_MAX] = { 0 }, total = 0;
	uint32_t earlier[PHASES_MAX] = { 0 }, processes = 0;

	for (size_t i = 0; i < phases; i++) {
		earlier[i] = processes;
		total += counts[i] =
			count_events(timeline, &logs[i * EVIDENCE_SOURCES], &processes);
	}
	timeline->process_count = processes + 1;
	timeline->steps = xcalloc(total + 1, sizeof(*timeline->steps));
	timeline->processes = xcalloc(timeline->process_count, sizeof(*timeline->processes));
	for (size_t i = 0; i < phases; i++) {
		timeline->setup_count = timeline->count;
		reading.earlier_processes = earlier[i];
		reading.earlier_egress = reading.egress_count;
		merge_logs(&reading, &logs[i * EVIDENCE_SOURCES], counts[i]);
	}
	for (uint32_t i = 1; i <= timeline->count; i++)
		timeline->seen[timeline->steps[i].section]++;
	hash_map_free(&reading.seen);
	hash_map_free(&reading.last_sender);
}

void timeline_free(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->conversations.count; i++)
		buffer_free(&timeline->conversations.items[i].sent);
	free(timeline->steps);
	free(timeline->processes);
	arena_free(&timeline->arena);
}
