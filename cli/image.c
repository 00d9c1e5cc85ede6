/* image add, save, list and delete. */
#include "cli/command.h"
#include "cli/copy_progress.h"
#include "cli/output.h"
#include "runtime/api/images.h"
#include "runtime/lib/base/text.h"

/* Makes an image of what `word` names. */
typedef int image_maker(struct session *session, const char *word,
			const struct image_options *options, struct image_description *made,
			struct arena *arena, struct error *err);

static int make(struct arguments *arguments, struct session *session, const char *word,
		image_maker *maker, struct error *err)
{
	const char *most = option_value(arguments, OPTION_MAX_SIZE);
	struct progress_line shown = progress_line_begin();
	struct image_options options = { option_value(arguments, OPTION_IMAGE_NAME),
					 IMAGE_BYTES_DEFAULT, &shown.progress };
	auto_arena struct arena arena = { 0 };
	struct image_description image;

	if (command_check_end(arguments, err) < 0 ||
	    (most && size_parse(most, &options.most, err) < 0) ||
	    (options.name && image_check_name(options.name, err) < 0))
		return MISUSED;

	int result = maker(session, word, &options, &image, &arena, err);
	progress_line_wipe();
	if (result < 0)
		return FAILED;
	if (arguments->json)
		output_json(image_description_json(&image));
	else
		output_line("%.*s", IMAGE_ID_SHORT, image.record.id);
	return 0;
}

static int add(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *source = arguments_take(arguments);

	if (!source)
		return misuse(err, "give a folder, an archive or a registry reference");
	return make(arguments, session, source, images_add, err);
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

static int save_sandbox(struct session *session, const char *name,
			const struct image_options *options, struct image_description *saved,
			struct arena *arena, struct error *err)
{
	return session_find(session, name, err) < 0 ?
		       -1 :
		       images_save(session, options, saved, arena, err);
}

static int save(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *name = arguments_take(arguments);

	if (!name)
		return misuse(err,
			      "give the sandbox whose root to save; --name is for the new image");
	return make(arguments, session, name, save_sandbox, err);
}

const struct subcommand image_save_command = {
	.name = "image save",
	.usage = "NAME [--name IMAGE] [--max-size SIZE]",
	.summary = "Make an image of a sandbox's root, and print its ID",
	.details = "The sandbox was made --from an image. The new one has what was installed or "
		   "removed\n"
		   "since, and nothing of /workspace, the home, /tmp or any grant.",
	.examples = "cordon image save deb --name tools\ncordon run --from tools 'gcc --version'",
	.options = TAKES(IMAGE_NAME) | TAKES(MAX_SIZE),
	.run = save,
};

static void print_table(const struct image_descriptions *images)
{
	struct table table = table_new("ID NAME KIND SIZE CREATED SANDBOXES SOURCE");

	for (size_t i = 0; i < images->count; i++) {
		const struct image_record *record = &images->items[i].record;

		table_add(&table, "%.*s", IMAGE_ID_SHORT, record->id);
		table_add(&table, "%s", record->name);
		table_add(&table, "%s", record->kind);
		table_add(&table, "%s", size_text(record->bytes).text);
		table_add(&table, "%.10s", record->created);
		table_add(&table, "%zu", images->items[i].sandboxes.count);
		table_add(&table, "%s", record->source);
	}
	table_print(&table);
}

static int list(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct image_descriptions images = { 0 };

	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (images_list(session, &images, &arena, err) < 0)
		return FAILED;
	if (!arguments->json) {
		print_table(&images);
		return 0;
	}

	json_t *array = must(json_array());
	for (size_t i = 0; i < images.count; i++)
		json_array_append_new(array, image_description_json(&images.items[i]));
	output_json_member("images", array);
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
	auto_strings struct strings deleted = { 0 };
	auto_arena struct arena arena = { 0 };
	struct image_descriptions images = { 0 };
	int result = 0;

	if (all == (arguments->words.count > 0))
		return misuse(err, "give either images or --all");
	if (all && images_list(session, &images, &arena, err) < 0)
		return FAILED;
	for (size_t i = 0; i < (all ? images.count : arguments->words.count); i++) {
		const char *word = all ? images.items[i].record.id : arguments->words.items[i];

		if (images_delete(session, word, &deleted, err) < 0 &&
		    (err->kind != ERR_NOT_FOUND || !all)) {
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
