#include "runtime/lib/base/memory.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct arena_block {
	struct arena_block *next;
	max_align_t data[];
};

void free_pointer(void *variable)
{
	free(*(void **)variable);
}

static void (*last_words)(const char *why);

void before_ending(void (*tell)(const char *why))
{
	last_words = tell;
}

void end_exhausted(const char *why)
{
	if (last_words)
		take_pointer (&last_words)(why);
	fprintf(stderr, "cordon: %s\n", why);
	_exit(125);
}

void *must(void *allocated)
{
	if (!allocated)
		end_exhausted("out of memory");
	return allocated;
}

void *xmalloc(size_t size)
{
	return must(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	return must(calloc(count ? count : 1, size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return must(reallocarray(old, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
	return must(strdup(text));
}

char *xvformat(const char *format, va_list arguments)
{
	char *text;

	return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xformat(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = xvformat(format, arguments);
	va_end(arguments);
	return text;
}

/* Lists double whenever their count reaches a power of two, so they store no capacity. */
static bool is_full(size_t count)
{
	return (count & (count - 1)) == 0;
}

void strings_adopt(struct strings *list, char *text)
{
	if (is_full(list->count))
		list->items = xreallocarray(list->items, 2 * list->count + 2, sizeof(char *));
	list->items[list->count++] = text;
	list->items[list->count] = NULL;
}

void strings_add(struct strings *list, const char *text)
{
	strings_adopt(list, xstrdup(text));
}

bool strings_contain(const struct strings *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i], text) == 0)
			return true;
	return false;
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *list)
{
	if (list->count > 1)
		qsort(list->items, list->count, sizeof(char *), compare_strings);
}

const char *strings_first_from(const struct strings *sorted, const char *text)
{
	size_t low = 0, high = sorted->count;

	while (low < high)
		if (strcmp(sorted->items[(low + high) / 2], text) < 0)
			low = (low + high) / 2 + 1;
		else
			high = (low + high) / 2;
	return low < sorted->count ? sorted->items[low] : "";
}

void strings_free(struct strings *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct strings){ 0 };
}

/* Under ASan each allocation has a block to itself, so that an overrun is seen. */
#ifdef __SANITIZE_ADDRESS__
enum { SHARED_BLOCK_BYTES = 0 };
#else
enum { SHARED_BLOCK_BYTES = 1000 };
#endif

static char *add_block(struct arena *arena, size_t size)
{
	struct arena_block *block = xmalloc(sizeof(*block) + size);

	block->next = arena->blocks;
	arena->blocks = block;
	return (char *)block->data;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	size_t rounded = (size / _Alignof(max_align_t) + 1) * _Alignof(max_align_t);

	if (2 * size + 1 > SHARED_BLOCK_BYTES)
		return memset(add_block(arena, size), 0, size);
	if (rounded > arena->room) {
		arena->free = add_block(arena, SHARED_BLOCK_BYTES);
		arena->room = SHARED_BLOCK_BYTES;
	}
	arena->room -= rounded;
	return memset(arena->free + arena->room, 0, size);
}

char *arena_copy(struct arena *arena, const char *data, size_t length)
{
	char *copy = arena_alloc(arena, length + 1);

	if (length > 0)
		memcpy(copy, data, length);
	return copy;
}

char *arena_copy_text(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t size)
{
	if (count == 0)
		return arena_alloc(arena, size);
	if (!is_full(count))
		return items;
	return memcpy(arena_alloc(arena, 2 * count * size), items, count * size);
}

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->next;
		free(block);
	}
	*arena = (struct arena){ 0 };
}
