#include "runtime/confined/verdict/timeline.h"

#include <arpa/nameser.h>
#include <errno.h>
#include <string.h>

#include "runtime/confined/verdict/argv.h"
#include "runtime/confined/verdict/hash_map.h"

enum { DNS_HEADER_BYTES = 12 };

struct reading {
	struct story *story;
	struct map told, aims; /* the second: by port, who last named one */
	uint32_t egress_count;
};

bool deed_dns_name(const struct deed *deed, struct buffer *name)
{
	struct span rest = span_after(deed_rest(deed, 1), DNS_HEADER_BYTES), length, label;

	if (deed->type != DEED_DATAGRAM || deed->number != NS_DEFAULTPORT)
		return false;
	while (span_take(&rest, 1, &length) && *length.data &&
	       span_take(&rest, (unsigned char)*length.data, &label)) {
		if (buffer_length(name) > 0)
			buffer_add_byte(name, '.');
		buffer_add_span(name, label);
	}
	return buffer_length(name) > 0;
}

const char *story_program(const struct story *story, uint32_t step)
{
	uint32_t program = story->steps[step].program;

	return program ? leaf_of(deed_text(story->steps[program].deed, 1)) : "";
}

static int compare_ids(const void *id, const void *channel)
{
	uint32_t a = *(const uint32_t *)id, b = ((const struct channel *)channel)->id;

	return (a > b) - (a < b);
}

static int compare_steps(const void *step, const void *channel)
{
	uint32_t a = *(const uint32_t *)step, b = ((const struct channel *)channel)->step;

	return (a > b) - (a < b);
}

static struct channel *find_channel(const struct story *story, uint32_t key,
				    int (*compare)(const void *, const void *))
{
	return story->channels.count ? bsearch(&key, story->channels.items, story->channels.count,
					       sizeof(struct channel), compare) :
				       NULL;
}

const struct channel *story_channel(const struct story *story, uint32_t step)
{
	return find_channel(story, step, compare_steps);
}

/* A search of PATH fails many times. Only the last failure is told, unless it ends well. */
static void follow_exec(struct story *story, uint32_t number)
{
	struct step *step = &story->steps[number];
	struct actor *actor = &story->actors[step->process];
	struct step *failed = &story->steps[actor->failed_exec];

	/* Through a link, it is found under another name. */
	if (actor->failed_exec &&
	    (strcmp(leaf_of(failed->deed->text), leaf_of(step->deed->text)) == 0 ||
	     (!step->deed->error && failed->deed->error == ENOENT)))
		failed->section = SECTION_FOLDED;
	actor->failed_exec = step->deed->error ? number : 0;
	actor->program = step->deed->error ? actor->program : number;
}

static void follow(struct reading *reading, uint32_t number)
{
	struct story *story = reading->story;
	struct step *step = &story->steps[number];
	const struct deed *deed = step->deed;
	struct actor *actor = &story->actors[step->process];
	struct channel *channel =
		deed->type >= DEED_PAYLOAD ? find_channel(story, deed->number, compare_ids) : NULL;
	uint64_t pid = 0;

	if (deed->type == DEED_PROCESS && deed->number < step->process) {
		span_to_number(span_of(deed->text), UINT32_MAX, &pid);
		*actor = (struct actor){ deed->number, (uint32_t)pid,
					 story->actors[deed->number].program };
	} else if (deed->type == DEED_EXEC) {
		follow_exec(story, number);
	} else if (deed->type == DEED_EXIT) {
		actor->exit = number;
	} else if (deed->type == DEED_AIM) {
		map_set(&reading->aims, deed->number + 1, step->process);
	} else if (deed->type == DEED_STREAM || deed->type == DEED_WIRE ||
		   deed->type == DEED_REQUEST) {
		*list_append(&story->arena, &story->channels) =
			(struct channel){ reading->egress_count, number };
	} else if (channel && deed->type == DEED_PAYLOAD) {
		buffer_add_span(&channel->sent, deed_rest(deed, 0));
	} else if (channel && !channel->response) {
		channel->response = deed;
	}
}

static bool is_repeat(struct reading *reading, const struct step *step)
{
	const struct deed *deed = step->deed;
	auto_buffer struct buffer name = { 0 };

	if (deed->type == DEED_EXEC || deed->type >= DEED_STREAM)
		return false;

	uint64_t salt = (uint64_t)(step->section == SECTION_IMPORTS ? 0 : step->process) << 32 |
			(uint64_t)(deed->type == DEED_READ ? 0 : deed->number & UINT16_MAX) << 16 |
			(uint64_t)deed->type << 8 | deed->error;
	return map_set(&reading->told,
		       map_hash(salt, deed_dns_name(deed, &name) ? buffer_span(&name) :
								   deed_rest(deed, 0)),
		       1);
}

static void add_step(struct reading *reading, const struct deed *deed)
{
	struct story *story = reading->story;
	uint32_t number = ++story->count,
		 process = deed->type == DEED_DATAGRAM ? map_get(&reading->aims, deed->number + 1) :
							 deed->process;
	struct step *step = &story->steps[number];

	process = process < story->actor_count ? process : 0;
	*step = (struct step){ deed, story->actors[process].program, process & 0xffffff,
			       noise_section(deed) };
	if (step->section > SECTION_FOLDED && is_repeat(reading, step))
		step->section = SECTION_FOLDED;
	follow(reading, number);
}

void story_read(struct story *story, const struct evidence logs[WITNESSES])
{
	struct reading reading = { story };
	const struct deed *next[WITNESSES];
	size_t offsets[WITNESSES] = { 0 }, total = 0;

	story->actor_count = 1;
	for (int i = 0; i < WITNESSES; i++) {
		size_t count = 0, offset = 0;

		for (const struct deed *deed; (deed = evidence_next(&logs[i], &offset)); count++)
			story->actor_count += i == WITNESS_TRACER && deed->type == DEED_PROCESS;
		story->lost +=
			smaller(logs[i].log->lost, INT64_MAX / 4) + (count < logs[i].log->count);
		total += count;
		next[i] = evidence_next(&logs[i], &offsets[i]);
	}
	story->steps = xcalloc(total + 1, sizeof(*story->steps));
	story->actors = xcalloc(story->actor_count, sizeof(*story->actors));
	while (story->count < total) {
		int first = -1;

		for (int i = 0; i < WITNESSES; i++)
			if (next[i] && (first < 0 || next[i]->time < next[first]->time))
				first = i;
		if (first < 0)
			break;
		reading.egress_count += first == WITNESS_EGRESS;
		add_step(&reading, next[first]);
		next[first] = evidence_next(&logs[first], &offsets[first]);
	}
	for (uint32_t i = 1; i <= story->count; i++)
		story->seen[story->steps[i].section]++;
	map_free(&reading.told);
	map_free(&reading.aims);
}

void story_free(struct story *story)
{
	for (size_t i = 0; i < story->channels.count; i++)
		buffer_free(&story->channels.items[i].sent);
	free(story->steps);
	free(story->actors);
	arena_free(&story->arena);
}
