#include "runtime/confined/image/choose.h"

#include <string.h>

#if defined(__aarch64__)
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "amd64"
#endif

enum { TAGS_SHOWN_MAX = 20 };

enum match { MATCH_NONE, MATCH_PART, MATCH_WHOLE };

static bool is_or_lacks(const json_t *object, const char *key, const char *value)
{
	return !*json_text(object, key) || strcmp(json_text(object, key), value) == 0;
}

int choose_check_platform(const json_t *platform, struct error *err)
{
	if (is_or_lacks(platform, "os", "linux") &&
	    is_or_lacks(platform, "architecture", ARCHITECTURE))
		return 0;
	return fail(err, ERR_INVALID,
		    "the image is for %.40s/%.40s, and this machine is linux/" ARCHITECTURE,
		    json_text(platform, "os"), json_text(platform, "architecture"));
}

static void list_tags(const json_t *image, struct strings *tags)
{
	static const char *const keys[] = { "io.containerd.image.name",
					    "org.opencontainers.image.ref.name" };
	const json_t *annotations = json_object_get(image, "annotations"), *tag;
	size_t index;

	for (size_t i = 0; i < COUNT(keys); i++)
		if (*json_text(annotations, keys[i]))
			strings_add(tags, json_text(annotations, keys[i]));
	json_array_foreach(json_object_get(image, "RepoTags"), index, tag)
		if (json_is_string(tag))
			strings_add(tags, json_string_value(tag));
}

/* "app:latest" is part of "host/app:latest", and so are "app" and "latest". */
static enum match match_of(const json_t *image, const char *wanted)
{
	auto_free char *repository = xformat("/%s", wanted), *version = xformat(":%s", wanted);
	auto_free char *latest = xformat("/%s:latest", wanted);
	auto_strings struct strings tags = { 0 };

	list_tags(image, &tags);
	if (!*wanted || strings_contain(&tags, wanted))
		return MATCH_WHOLE;
	for (size_t i = 0; i < tags.count; i++) {
		auto_free char *rooted = xformat("/%s", tags.items[i]);
		struct span tag = span_of(rooted);

		if (span_ends(tag, repository) || span_ends(tag, version) || span_ends(tag, latest))
			return MATCH_PART;
	}
	return MATCH_NONE;
}

static int advise_tags(const json_t *images, struct error *err)
{
	auto_strings struct strings tags = { 0 };
	auto_buffer struct buffer list = { 0 };
	const json_t *image;
	size_t index;

	json_array_foreach(images, index, image)
		list_tags(image, &tags);
	for (size_t i = 0; i < smaller(tags.count, TAGS_SHOWN_MAX); i++)
		buffer_printf(&list, "%s%.80s", i > 0 ? ", " : "", tags.items[i]);
	if (tags.count == 0)
		return fail_advising(err, "it has no tags");
	return fail_advising(err, "write PATH:TAG with one of %s%s", buffer_text(&list),
			     tags.count > TAGS_SHOWN_MAX ? ", ..." : "");
}

/* One image may be listed under several tags, and one tag for several levels of a processor. */
static bool are_one(const json_t *a, const json_t *b)
{
	const char *key = json_object_get(a, "Config") ? "Config" : "digest";
	const json_t *names = json_object_get(a, "annotations");
	const json_t *others = json_object_get(b, "annotations");

	return strcmp(json_text(a, key), json_text(b, key)) == 0 ||
	       (json_object_get(a, "platform") && (names == others || json_equal(names, others)) &&
		!json_equal(json_object_get(a, "platform"), json_object_get(b, "platform")));
}

int choose_image(const json_t *images, const char *tag, bool variants, const json_t **ret_image,
		 struct error *err)
{
	enum match best = MATCH_NONE;
	bool is_ambiguous = false, is_foreign = false;
	const json_t *image;
	size_t index;

	json_array_foreach(images, index, image) {
		enum match match = match_of(image, tag);

		if (match == MATCH_NONE || match < best)
			continue;
		if (choose_check_platform(json_object_get(image, "platform"), err) < 0) {
			is_foreign = true;
		} else if (match > best) {
			best = match;
			*ret_image = image;
			is_ambiguous = false;
		} else if (!variants && !are_one(*ret_image, image)) {
			is_ambiguous = true;
		}
	}
	if (best != MATCH_NONE && !is_ambiguous)
		return 0;
	if (best == MATCH_NONE && (is_foreign || !*tag))
		return fail(err, ERR_NOT_FOUND, "it holds no image for linux/" ARCHITECTURE);
	if (is_ambiguous)
		error_set(err, ERR_INVALID, "it holds several images");
	else
		error_set(err, ERR_NOT_FOUND, "it holds no image tagged '%s'", tag);
	return advise_tags(images, err);
}
