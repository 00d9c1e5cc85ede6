#include "runtime/lib/base/json.h"

#include <errno.h>
#include <string.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/text.h"

enum { JSON_FILE_MAX = 256 << 20 };

/*
 * jansson tells of a failed allocation only by a result that looks like bad input, and leaves out
 * the member, which could be a rule.
 */
__attribute__((constructor)) static void allocate_or_end(void)
{
	json_set_alloc_funcs(xmalloc, free);
}

json_t *json_from_span(struct span text)
{
	json_t *string = json_stringn(text.length ? text.data : "", text.length);
	auto_buffer struct buffer valid = { 0 };

	if (string)
		return string;
	while (text.length > 0) {
		uint32_t character;
		size_t length = utf8_decode(text, &character);

		utf8_append(&valid, length ? character : 0xfffd);
		text = span_after(text, length ? length : 1);
	}
	text = buffer_span(&valid);
	return must(json_stringn(text.data, text.length));
}

json_t *json_from_strings(const struct strings *list)
{
	json_t *array = must(json_array());

	for (size_t i = 0; i < list->count; i++)
		json_array_append_new(array, json_from_span(span_of(list->items[i])));
	return array;
}

void json_to_strings(const json_t *array, struct strings *list)
{
	const json_t *item;
	size_t index;

	json_array_foreach(array, index, item)
		if (json_is_string(item))
			strings_add(list, json_string_value(item));
}

static json_t *put(json_t *object, const char *key, json_t *value)
{
	return must(json_object_set_new(object, key, value) == 0 ? value : NULL);
}

void json_put_text(json_t *object, const char *key, const char *text)
{
	if (text && *text)
		put(object, key, json_from_span(span_of(text)));
}

void json_put_number(json_t *object, const char *key, uint64_t number)
{
	put(object, key, json_integer((json_int_t)number));
}

const char *json_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

uint64_t json_number(const json_t *object, const char *key)
{
	return (uint64_t)json_integer_value(json_object_get(object, key));
}

json_t *json_member_object(json_t *object, const char *key)
{
	json_t *member = json_object_get(object, key);

	return member ? member : put(object, key, json_object());
}

json_t *json_member_array(json_t *object, const char *key)
{
	json_t *member = json_object_get(object, key);

	return member ? member : put(object, key, json_array());
}

/* DEL is the one control that jansson writes as it is. */
static int add_piece(const char *piece, size_t length, void *out)
{
	struct span rest = { piece, length }, plain;

	while (span_split(rest, 0x7f, &plain, &rest)) {
		buffer_add_span(out, plain);
		buffer_add_text(out, "\\u007F");
	}
	buffer_add_span(out, plain);
	return 0;
}

void json_write(struct buffer *out, const json_t *value, size_t flags)
{
	must(json_dump_callback(value, add_piece, out,
				flags | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12)) == 0 ?
		     out :
		     NULL);
	buffer_add_byte(out, '\n');
}

static bool needs_no_escape(struct span text)
{
	for (size_t i = 0; i < text.length; i++) {
		unsigned char byte = (unsigned char)text.data[i];

		if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\')
			return false;
	}
	return true;
}

void json_write_text(struct buffer *out, struct span text)
{
	if (needs_no_escape(text)) {
		buffer_add_byte(out, '"');
		buffer_add_span(out, text);
		buffer_add_byte(out, '"');
		return;
	}

	json_auto_t *string = json_from_span(text);
	json_write(out, string, JSON_ENCODE_ANY);
	buffer_truncate(out, buffer_length(out) - 1);
}

int json_read_file(int at, const char *path, json_t **ret_object, struct error *err)
{
	auto_buffer struct buffer content = { 0 };
	json_error_t problem = { .text = "an object was expected" };

	if (file_read(at, path, JSON_FILE_MAX, &content) < 0)
		return fail(err, errno, "cannot read %s", path);

	struct span text = buffer_span(&content);
	json_auto_t *object = json_loadb(text.data, text.length, 0, &problem);
	if (!json_is_object(object))
		return fail(err, 0, "%s is damaged: %s", path, problem.text);
	*ret_object = take_pointer(&object);
	return 0;
}

void json_put_bytes(json_t *object, const char *key, struct span bytes)
{
	auto_free char *encoded_key = xformat("%s_base64", key);
	auto_buffer struct buffer encoded = { 0 };

	if (utf8_valid(bytes)) {
		json_object_set_new(object, key, json_from_span(bytes));
	} else {
		text_base64(&encoded, bytes);
		json_put_text(object, encoded_key, buffer_text(&encoded));
	}
}
