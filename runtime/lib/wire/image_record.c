#include "runtime/lib/wire/image_record.h"

#include <string.h>

const struct member image_record_members[] = {
	MEMBER(struct image_record, TEXT, id),
	MEMBER(struct image_record, TEXT, source),
	MEMBER(struct image_record, TEXT, kind),
	MEMBER(struct image_record, TEXT, created),
	MEMBER(struct image_record, NUMBER, bytes),
	MEMBER(struct image_record, NUMBER, files),
	MEMBER(struct image_record, TEXTS, environment),
	OPTIONAL_MEMBER(struct image_record, TEXT, name),
	{ NULL },
};

bool image_is_id(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return text[length] == '\0' && length >= IMAGE_ID_SHORT && length <= IMAGE_ID_LENGTH;
}

bool image_is_name(const char *text)
{
	size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789._-");

	return text[0] >= 'a' && text[length] == '\0' && length <= IMAGE_NAME_MAX &&
	       !image_is_id(text);
}

int image_check_name(const char *name, struct error *err)
{
	if (image_is_name(name))
		return 0;
	return fail(err, ERR_INVALID,
		    "'%s' is not an image name; use a lower-case letter and then up to 62 of "
		    "a-z, 0-9, '.', '_' and '-', that do not read as an ID",
		    name);
}
