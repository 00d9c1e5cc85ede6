#include "runtime/lib/base/record.h"

static struct strings read_texts(const json_t *array, struct arena *arena)
{
	struct strings list = { arena_alloc(arena, (json_array_size(array) + 1) * sizeof(char *)) };
	const json_t *item;
	size_t index;

	json_array_foreach(array, index, item)
		if (json_is_string(item))
			list.items[list.count++] = arena_copy_text(arena, json_string_value(item));
	return list;
}

void record_read(const struct member *table, const json_t *object, void *record,
		 struct arena *arena)
{
	for (const struct member *row = table; row->key; row++) {
		void *field = (char *)record + row->offset;

		if (row->type == MEMBER_TEXT)
			*(const char **)field = arena_copy_text(arena, json_text(object, row->key));
		else if (row->type == MEMBER_NUMBER)
			*(uint64_t *)field = json_number(object, row->key);
		else if (row->type == MEMBER_FLAG)
			*(bool *)field = json_is_true(json_object_get(object, row->key));
		else
			*(struct strings *)field =
				read_texts(json_object_get(object, row->key), arena);
	}
}

/* NULL if the member is to be left out. */
static json_t *value_of(const struct member *row, const void *field)
{
	const char *const *text = field;
	const uint64_t *number = field;
	const bool *flag = field;
	const struct strings *list = field;
	bool keeps = !row->is_optional;

	if (row->type == MEMBER_TEXT)
		return keeps || (*text && **text) ? json_from_span(span_of(*text ? *text : "")) :
						    NULL;
	if (row->type == MEMBER_NUMBER)
		return keeps || *number ? must(json_integer((json_int_t)*number)) : NULL;
	if (row->type == MEMBER_FLAG)
		return keeps || *flag ? json_boolean(*flag) : NULL;
	return keeps || list->count > 0 ? json_from_strings(list) : NULL;
}

json_t *record_write(const struct member *table, const void *record, json_t *object)
{
	object = object ? object : must(json_object());
	for (const struct member *row = table; row->key; row++) {
		json_t *value = value_of(row, (const char *)record + row->offset);

		if (value)
			json_object_set_new(object, row->key, value);
	}
	return object;
}
