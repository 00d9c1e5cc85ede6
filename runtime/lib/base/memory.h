/*
 * Allocation that cannot fail, scope-owned pointers, string lists and arenas. Running out of
 * memory ends the process: every Cordon process may die at any moment without failing open.
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#include "runtime/lib/base/error.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define cleanup_with(function) __attribute__((cleanup(function)))
#define never_null __attribute__((returns_nonnull))

/* Moves a pointer out of the variable that owned it. */
#define take_pointer(variable)                                \
	({                                                    \
		__typeof__(*(variable)) taken_ = *(variable); \
		*(variable) = NULL;                           \
		taken_;                                       \
	})

void free_pointer(void *variable);
#define auto_free cleanup_with(free_pointer)

static inline size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Ends the process, which has run out of something. It first calls `tell`, if that was given. */
_Noreturn void end_exhausted(const char *why);
void before_ending(void (*tell)(const char *why));

/* Returns `allocated`, and ends the process if a library could not allocate it. */
void *must(void *allocated) never_null;

void *xmalloc(size_t size) never_null;
void *xcalloc(size_t count, size_t size) never_null;
void *xreallocarray(void *old, size_t count, size_t size) never_null;
char *xstrdup(const char *text) never_null;
char *xformat(const char *format, ...) printf_like(1, 2) never_null;
char *xvformat(const char *format, va_list arguments) printf_like(1, 0) never_null;

/* A list that owns its strings. Once it has an item, `items` ends in NULL, as execve wants. */
struct strings {
	char **items;
	size_t count;
};

void strings_add(struct strings *list, const char *text);
void strings_adopt(struct strings *list, char *text);
bool strings_contain(const struct strings *list, const char *text);
void strings_sort(struct strings *list);

/* The first in a sorted list that is not less than `text`, or "". */
const char *strings_first_from(const struct strings *sorted, const char *text) never_null;

void strings_free(struct strings *list);
#define auto_strings cleanup_with(strings_free)

/* Many zeroed allocations that are freed together. */
struct arena {
	struct arena_block *blocks;
	char *free; /* the unused start of a block */
	size_t room;
};

void *arena_alloc(struct arena *arena, size_t size) never_null;
char *arena_copy(struct arena *arena, const char *data, size_t length) never_null;
char *arena_copy_text(struct arena *arena, const char *text) never_null;
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size) never_null;
void arena_free(struct arena *arena);
#define auto_arena cleanup_with(arena_free)

#define LIST(type)            \
	struct {              \
		type *items;  \
		size_t count; \
	}

/* As LIST, for a list that needs a name of its own. */
#define LIST_TYPE(name, type) \
	struct name {         \
		type *items;  \
		size_t count; \
	}

/* Adds a zeroed item to a LIST that lives in an arena, and yields its address. */
#define list_append(arena, list)                                                                  \
	((list)->items = arena_grow(arena, (list)->items, (list)->count, sizeof(*(list)->items)), \
	 &(list)->items[(list)->count++])
