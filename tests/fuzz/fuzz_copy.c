/* Streams of files from a sandbox. A second one meets whatever links the first has planted. */
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/files/receive.h"
#include "tests/fuzz/support.h"

/* Lines of a choice of type, then "NAME MODE SIZE BYTES". An empty size is that of the bytes. */
static void spell(struct buffer *out, struct span lines)
{
	while (lines.length > 0) {
		struct span line = take_until(&lines, '\n');
		struct record record = { .type = (uint16_t)take_choice(&line, RECORD_END + 2) };
		struct span name = take_until(&line, ' ');
		auto_free char *mode = span_dup(take_until(&line, ' '));

		record.name_length = (uint16_t)name.length;
		record.mode = (uint32_t)strtoul(mode, NULL, 8);
		if (!span_to_number(take_until(&line, ' '), UINT64_MAX, &record.size))
			record.size = line.length;
		buffer_add(out, &record, sizeof(record));
		buffer_add_span(out, name);
		buffer_add_span(out, line);
	}
}

static void receive(struct span part)
{
	static const char *const names[] = { "top", "." };
	const char *name = names[take_choice(&part, COUNT(names))];
	bool is_spelled = take_choice(&part, 2);
	auto_free char *destination = xformat("%s/to", scratch_path());
	auto_buffer struct buffer stream = { 0 };
	struct progress progress = { 0 };
	struct error err = { 0 };

	(is_spelled ? spell : buffer_add_span)(&stream, part);

	auto_fd int file = fd_seal(buffer_span(&stream));
	auto_wire struct wire wire = { file, .progress = &progress };
	check(lseek(file, 0, SEEK_SET) == 0);
	check(receive_tree(&wire, destination, name, PLACE_DISTRUST_LINK, &err) == 0 || *err.text);
}

void fuzz_one(struct span input)
{
	struct span part;

	for (int i = 0; i < 3 && take_part(&input, &part); i++)
		receive(part);
	scratch_clear(S_IFREG);
}
