/* In libFuzzer's place: gives a target each file that is named, and prints the name first. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "runtime/lib/base/fd.h"
#include "tests/fuzz/support.h"

int main(int argc, char **argv)
{
	LLVMFuzzerInitialize(&argc, &argv);
	for (int i = 1; i < argc; i++) {
		auto_buffer struct buffer file = { 0 };

		fprintf(stderr, "Running: %s\n", argv[i]);
		check(file_read(AT_FDCWD, argv[i], 1 << 20, &file) == 0);

		/* Of just its size, so that a read past the end shows. */
		size_t size = buffer_length(&file);
		auto_free uint8_t *exact = xcalloc(size, 1);
		memcpy(exact, buffer_text(&file), size);
		LLVMFuzzerTestOneInput(exact, size);
	}
	return 0;
}
