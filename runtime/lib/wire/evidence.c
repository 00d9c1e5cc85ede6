#include "runtime/lib/wire/evidence.h"

#include <string.h>

#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/memory.h"
#include "runtime/lib/wire/shared_memory.h"

const char *const inspection_names[INSPECTIONS] = { "", "observe", "restricted", "honeypot" };

static const size_t sizes[WITNESSES] = {
	[WITNESS_TRACER] = 144 << 20, [WITNESS_KEEPER] = 8 << 20, [WITNESS_EGRESS] = 32 << 20
};

enum inspection inspection_called(const char *name)
{
	for (int i = INSPECT_OBSERVE; i < INSPECTIONS; i++)
		if (strcmp(inspection_names[i], name) == 0)
			return (enum inspection)i;
	return INSPECT_NONE;
}

int evidence_create(enum witness witness)
{
	return shared_create(sizes[witness]);
}

bool evidence_map(enum witness witness, int fd, struct evidence *evidence)
{
	*evidence = (struct evidence){ shared_map(fd, sizes[witness]),
				       sizes[witness] - sizeof(struct evidence_log) };
	return evidence->log;
}

static size_t size_of(size_t length)
{
	return (offsetof(struct deed, text) + length + _Alignof(struct deed)) &
	       -_Alignof(struct deed);
}

uint32_t evidence_add(const struct evidence *evidence, struct deed deed, const struct span *texts,
		      size_t count)
{
	struct evidence_log *log = evidence->log;
	size_t length = count - (count > 0);

	for (size_t i = 0; i < count; i++)
		length += texts[i].length;
	if (log->count >= DEEDS_MAX || length > DEED_TEXT_MAX ||
	    log->used + size_of(length) > evidence->room) {
		log->lost++;
		return 0;
	}

	struct deed *added = (struct deed *)(log->deeds + log->used);
	char *end = added->text;
	deed.time = clock_nanoseconds();
	deed.length = (uint32_t)length;
	memcpy(added, &deed, offsetof(struct deed, text));
	for (size_t i = 0; i < count; i++)
		end = (char *)mempcpy(end, texts[i].length ? texts[i].data : "", texts[i].length) +
		      1;
	log->used += size_of(length);
	return (uint32_t)++log->count;
}

const struct deed *evidence_next(const struct evidence *evidence, size_t *offset)
{
	size_t left = smaller(evidence->log->used, evidence->room) - *offset;
	const struct deed *deed = (const struct deed *)(evidence->log->deeds + *offset);

	if (left < size_of(0) || left < size_of(deed->length) || deed->type >= DEED_TYPES ||
	    deed->text[deed->length] != '\0')
		return NULL;
	*offset += size_of(deed->length);
	return deed;
}

struct span deed_rest(const struct deed *deed, size_t index)
{
	struct span rest = { deed->text, deed->length };

	while (index-- > 0)
		rest = span_after(rest, strlen(rest.data) + 1);
	return rest;
}

const char *deed_text(const struct deed *deed, size_t index)
{
	return deed_rest(deed, index).data;
}
