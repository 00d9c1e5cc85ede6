/*
 * What the fuzz targets share. A target is a file fuzz_NAME.c that defines fuzz_one; libFuzzer or
 * replay.c calls it. One that opens a socket, forks or sends a signal fails, and where there is
 * Landlock it can write only in its scratch folder and its working folder.
 */
#pragma once

#include "runtime/lib/base/json.h"

void fuzz_one(struct span input);

/* libFuzzer's names. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void fuzz_fail(const char *file, int line, const char *claim);
#define check(claim) ((claim) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #claim))

/* Prints both if they differ. */
#define check_same(a, b) check(fuzz_compare(a, b))
bool fuzz_compare(struct span a, struct span b);

/* Declares fake_NAME, which the library then calls in place of NAME. fuzz.mk looks for these. */
#define IN_PLACE_OF(name) __typeof__(name) fake_##name __asm__("__wrap_" #name)

/* Takes a byte off the input, as a choice among `count`. The digit 0 is the first. */
unsigned take_choice(struct span *input, unsigned count);

/* Takes off all up to the next "~~". False when nothing is left. */
bool take_part(struct span *input, struct span *part);

/* Takes off all up to the next `separator`. */
struct span take_until(struct span *input, char separator);

/* Has one of the parsers, chosen by the first byte, read the rest. */
typedef void parser(struct span input);
#define PICK_PARSER(input, ...)                                    \
	do {                                                       \
		static parser *const parsers[] = { __VA_ARGS__ };  \
		unsigned at = take_choice(&input, COUNT(parsers)); \
                                                                   \
		parsers[at](input);                                \
	} while (0)

/* Whether it is UTF-8 with no control but those in `allowed`. */
bool is_harmless_text(struct span text, const char *allowed);

/* Adds all that a descriptor which does not block has to give. */
void drain(int fd, struct buffer *into);

/*
 * An empty folder, beside one called "outside" that holds a "file". The caller does not close it.
 */
int scratch_folder(void);
const char *scratch_path(void);
void scratch_put(const char *name, struct span content);

/*
 * Checks that nothing beside the folder has changed, and that it holds no set-id bit and no type
 * but files, folders, links and `other_type`. Then empties it.
 */
void scratch_clear(mode_t other_type);
