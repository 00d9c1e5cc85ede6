/* image add, list and delete. */
#include "cli/image.h"

#include <errno.h>

#include "cli/command.h"
#include "cli/copy_progress.h"
#include "cli/output.h"
#include "runtime/api/internal/handle.h"
#include "runtime/lib/base/text.h"

int image_obtain_shown(struct session *session, const char *source, struct image *image,
		       struct error *err)
{
	struct transfer transfer = transfer_begin();
	int result = images_obtain(session, source, &transfer.progress, image, err);

	transfer_wipe();
	return result;
}

static int add(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *source = arguments_take(arguments);
	const char *most = option_value(arguments, OPTION_MAX_SIZE);
	struct image_options options = { option_value(arguments, OPTION_IMAGE_NAME),
					 IMAGE_BYTES_DEFAULT };
	struct transfer transfer = transfer_begin();
	auto_image struct image image = IMAGE_CLOSED;
	json_t *description;

	if (!source)
		return misuse(err, "give a folder, an archive or a registry reference");
	if (command_check_end(arguments, err) < 0 ||
	    (most && size_parse(most, &options.most, err) < 0) ||
	    (options.name && image_check_name(options.name, err) < 0))
		return MISUSED;

	int result = images_add(session, source, &options, &transfer.progress, &image, err);
	transfer_wipe();
	if (result < 0 ||
	    (arguments->json && images_describe(session, &image, &description, err) < 0))
		return FAILED;
	if (arguments->json)
		output_json(description);
	else
		output_line("%.*s", IMAGE_ID_SHORT, image.id);
	return 0;
}

const struct subcommand image_add_command = {
	.name = "image add",
	.usage = "SOURCE [--name NAME] [--max-size SIZE]",
	.summary = "Unpack an image, and print its ID",
	.details =
		"SOURCE is a folder, a tar, an OCI layout or a 'docker save' archive, with :TAG\n"
		"if it holds several images, or a registry reference, which takes skopeo.\n"
		"A folder or a reference is read again each time.",
	.examples = "cordon image add ./rootfs.tar.gz --name base\ncordon image add alpine:3",
	.options = TAKES(IMAGE_NAME) | TAKES(MAX_SIZE),
	.run = add,
};

static void print_table(const json_t *images)
{
	struct table table = table_new("ID NAME KIND SIZE CREATED SANDBOXES SOURCE");
	const json_t *image;
	size_t index;

	json_array_foreach(images, index, image) {
		table_add(&table, "%.*s", IMAGE_ID_SHORT, json_text(image, "id"));
		table_add(&table, "%s", json_text(image, "name"));
		table_add(&table, "%s", json_text(image, "kind"));
		table_add(&table, "%s", size_text(json_number(image, "bytes")).text);
		table_add(&table, "%.10s", json_text(image, "created"));
		table_add(&table, "%zu", json_array_size(json_object_get(image, "sandboxes")));
		table_add(&table, "%s", json_text(image, "source"));
	}
	table_print(&table);
}

static int list(struct arguments *arguments, struct session *session, struct error *err)
{
	json_auto_t *images = NULL;

	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (images_list(session, &images, err) < 0)
		return FAILED;
	if (arguments->json)
		output_json_member("images", take_pointer(&images));
	else
		print_table(images);
	return 0;
}

const struct subcommand image_list_command = {
	.name = "image list",
	.usage = "[--json]",
	.summary = "List the unpacked images",
	.details = "'images' is another word for this.",
	.examples = "cordon image list",
	.run = list,
};

static int erase(struct arguments *arguments, struct session *session, struct error *err)
{
	bool all = option_value(arguments, OPTION_ALL_IMAGES);
	auto_strings struct strings ids = { 0 }, deleted = { 0 };
	const struct strings *words = all ? &ids : &arguments->words;
	int result = 0;

	if (all == (arguments->words.count > 0))
		return misuse(err, "give either images or --all");
	if (session_open_store(session, err) < 0)
		return FAILED;
	if (all) {
		store_sweep(&session->store);
		image_list(&session->store, &ids);
	}
	for (size_t i = 0; i < words->count; i++) {
		struct image image = IMAGE_CLOSED;

		if (images_delete(session, words->items[i], &image, err) == 0) {
			strings_add(&deleted, image.id);
		} else if (err->code != ENOENT || !all) {
			output_message("%s", err->text);
			result = 1;
		}
	}
	if (arguments->json)
		output_json_member("deleted", json_from_strings(&deleted));
	return result;
}

const struct subcommand image_delete_command = {
	.name = "image delete",
	.usage = "(IMAGE... | --all)",
	.summary = "Remove unpacked images that no sandbox uses",
	.details = "IMAGE is a name, an ID, or the source that it was added from.",
	.examples = "cordon image delete base\ncordon image delete --all",
	.options = TAKES(ALL_IMAGES),
	.run = erase,
};
