#include "runtime/lib/wire/evidence.h"

#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/memory.h"
#include "runtime/lib/wire/shared_memory.h"

const char *const inspection_names[INSPECTIONS] = { "", "observe", "restricted", "honeypot" };

static const size_t sizes[EVIDENCE_SOURCES] = {
	[EVIDENCE_TRACER] = 144 << 20, [EVIDENCE_KEEPER] = 8 << 20, [EVIDENCE_EGRESS] = 32 << 20
};

enum inspection inspection_called(const char *name)
{
	for (int i = INSPECT_OBSERVE; i < INSPECTIONS; i++)
		if (strcmp(inspection_names[i], name) == 0)
			return (enum inspection)i;
	return INSPECT_NONE;
}

int evidence_create(enum evidence_source source)
{
	return shared_create(sizes[source]);
}

bool evidence_map(enum evidence_source source, int fd, struct evidence *evidence)
{
	*evidence = (struct evidence){ shared_map(fd, sizes[source]),
				       sizes[source] - sizeof(struct evidence_log) };
	return evidence->log;
}

static size_t size_of(size_t length)
{
	return (offsetof(struct trace_event, text) + length + _Alignof(struct trace_event)) &
	       -_Alignof(struct trace_event);
}

uint32_t evidence_add(const struct evidence *evidence, struct trace_event event,
		      const struct span *texts, size_t count)
{
	struct evidence_log *log = evidence->log;
	size_t length = count - (count > 0);

	for (size_t i = 0; i < count; i++)
		length += texts[i].length;
	if (log->count >= TRACE_EVENTS_MAX || length > TRACE_TEXT_MAX ||
	    log->used + size_of(length) > evidence->room) {
		log->lost++;
		return 0;
	}

	struct trace_event *added = (struct trace_event *)(log->events + log->used);
	char *end = added->text;
	event.time = clock_nanoseconds();
	event.length = (uint32_t)length;
	memcpy(added, &event, offsetof(struct trace_event, text));
	for (size_t i = 0; i < count; i++)
		end = (char *)mempcpy(end, texts[i].length ? texts[i].data : "", texts[i].length) +
		      1;
	log->used += size_of(length);
	return (uint32_t)++log->count;
}

const struct trace_event *evidence_next(const struct evidence *evidence, size_t *offset)
{
	size_t left = smaller(evidence->log->used, evidence->room) - *offset;
	const struct trace_event *event =
		(const struct trace_event *)(evidence->log->events + *offset);

	if (left < size_of(0) || left < size_of(event->length) || event->type >= TRACE_TYPES ||
	    event->text[event->length] != '\0')
		return NULL;
	*offset += size_of(event->length);
	return event;
}

struct span trace_rest(const struct trace_event *event, size_t index)
{
	struct span rest = { event->text, event->length };

	while (index-- > 0)
		rest = span_after(rest, strlen(rest.data) + 1);
	return rest;
}

const char *trace_text(const struct trace_event *event, size_t index)
{
	return trace_rest(event, index).data;
}
