#include "cli/gateway_files.h"

#include <string.h>
#include <unistd.h>

#include "cli/copy_progress.h"
#include "policy/profile.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/receive.h"

#define LANDING "gateway" /* where a copy out of a sandbox waits, in the mirror */

struct plan {
	struct arguments *arguments;
	struct transfers *transfers;
	struct error *err;
};

typedef int word_planner(struct plan *plan, char **word);

static void respell(char **word, const char *spelling)
{
	char *copy = xstrdup(spelling);

	free(*word);
	*word = copy;
}

static int plan_script(struct plan *plan, char **word)
{
	respell(word, transfers_add(plan->transfers, TRANSFER_FILE, *word));
	return 0;
}

static int plan_output(struct plan *plan, char **word)
{
	if (**word && strcmp(*word, "-") != 0)
		respell(word, transfers_add(plan->transfers, TRANSFER_FILE_BACK, *word));
	return 0;
}

static int plan_tree(struct plan *plan, char **word)
{
	respell(word, transfers_add(plan->transfers, TRANSFER_TREE, *word));
	return 0;
}

/* With the slash, a link to a folder is sent as that folder. */
static int plan_folder(struct plan *plan, char **word)
{
	auto_free char *slashed = xformat("%s/", *word);

	plan_tree(plan, word);
	plan->transfers->items[plan->transfers->count - 1].near =
		arena_copy_text(&plan->transfers->arena, slashed);
	return 0;
}

/* SRC[:DEST]. The far side splits it as this does, since just SRC exists there. */
static int plan_upload(struct plan *plan, char **word)
{
	const char *colon = copy_word_colon(*word);
	auto_free char *source = copy_word_source(*word);
	auto_free char *whole = xformat(
		"%s%s", transfers_add(plan->transfers, TRANSFER_TREE, source), colon ? colon : "");

	respell(word, whole);
	return 0;
}

static int refuse_relative(struct plan *plan, const char *path)
{
	return misuse(plan->err,
		      "through a gateway, '%s' is a path on the far machine; write it from '/', or "
		      "send files with --upload",
		      path);
}

static int plan_far_folder(struct plan *plan, char **word)
{
	return **word == '/' || **word == '~' ? 0 : refuse_relative(plan, *word);
}

static int plan_far_image(struct plan *plan, char **word)
{
	return **word == '.' ? refuse_relative(plan, *word) : 0;
}

/* What is relative is what reads differently from another folder. */
static const json_t *find_relative(json_t *document, json_t *moved)
{
	const char *heading, *key;
	json_t *section, *entries, *entry;
	size_t index;

	json_object_foreach(json_object_get(document, "sections"), heading, section) {
		json_t *twin = json_object_get(json_object_get(moved, "sections"), heading);

		json_object_foreach(json_object_get(section, "keys"), key, entries)
			json_array_foreach(entries, index, entry)
				if (!json_equal(entry,
						json_array_get(section_entries(twin, key), index)))
					return entry;
	}
	return NULL;
}

/* Yields the file that `path` extends by a relative path, or NULL. The far side reports faults. */
static int read_policy(struct plan *plan, const char *path, char **ret_parent)
{
	auto_profile struct profile profile = { 0 };
	auto_strings struct strings problems = { 0 };
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode)) /* a pipe can be read but once */
		return 0;
	if (profile_read(path, &profile, plan->err) < 0)
		return FAILED;

	auto_free char *whole = path_clean(plan->transfers->here, path),
		       *folder = path_parent(whole), *elsewhere = xformat("/elsewhere%s", folder);
	struct policy_source source = { path, folder, "/", buffer_span(&profile.bytes) };
	json_auto_t *document = reader_read(&source, &problems);
	source.folder = elsewhere;

	json_auto_t *moved = reader_read(&source, &problems);
	const json_t *relative = find_relative(document, moved);
	if (relative)
		return fail(
			plan->err, ERR_INVALID,
			"%s: through a gateway, a policy's paths are the far machine's, so none "
			"can be relative; write it from '/' or '~/'",
			json_text(relative, "origin"));

	json_t *section = json_object_get(json_object_get(document, "sections"), "policy");
	struct span name =
		span_of(json_text(json_array_get(section_entries(section, "extends"), 0), "value"));
	if (span_while(name, "/~$") == 0 && name.length > 0 && profile_is_file_name(name.data))
		*ret_parent = path_clean(folder, name.data);
	return 0;
}

static int plan_policy(struct plan *plan, char **word)
{
	if (strcmp(*word, "-") == 0)
		return 0;

	auto_free char *path = xstrdup(*word);
	respell(word, transfers_add(plan->transfers, TRANSFER_FILE, path));
	for (int depth = 0; path && depth < EXTENDS_DEPTH_MAX; depth++) {
		auto_free char *child = take_pointer(&path);

		if (read_policy(plan, child, &path) < 0)
			return FAILED;
		if (path)
			transfers_add(plan->transfers, TRANSFER_FILE, path);
	}
	return 0;
}

static void expect_tree(struct plan *plan, const char *far, const char *destination,
			const char *name, unsigned placing)
{
	struct arena *arena = &plan->transfers->arena;
	auto_free char *place = path_clean(plan->transfers->here, far);

	*list_append(arena, plan->transfers) =
		(struct transfer){ TRANSFER_TREE_BACK, arena_copy_text(arena, place),
				   arena_copy_text(arena, destination),
				   arena_copy_text(arena, name), placing };
}

/* Each source comes back by itself, under the name that it has here. */
static int plan_copy_out(struct plan *plan, char **sources, size_t count)
{
	bool merges = false;

	for (size_t i = 0; i < count; i++) {
		if (!copy_word_path_inside(sources[i])) /* a misuse, which the far side explains */
			return 0;

		auto_free char *name = copy_name(copy_word_path_inside(sources[i]));
		merges |= strcmp(name, ".") == 0;
	}
	for (size_t i = 0; i < count && !merges; i++) {
		auto_free char *name = copy_name(copy_word_path_inside(sources[i]));
		auto_free char *far = count > 1 ? xformat(LANDING "/%s", name) : xstrdup(LANDING);

		expect_tree(plan, far, sources[count], name, count > 1 ? PLACE_INTO_FOLDER : 0);
	}
	if (merges)
		expect_tree(plan, LANDING, sources[count], ".", count > 1 ? PLACE_INTO_FOLDER : 0);
	respell(&sources[count], LANDING);
	return 0;
}

static int plan_copy(struct plan *plan, char **words, size_t count)
{
	if (count < 2)
		return 0;
	if (!copy_word_path_inside(words[count - 1]))
		return plan_copy_out(plan, words, count - 1);
	for (size_t i = 0; i < count - 1; i++)
		if (!copy_word_path_inside(words[i]))
			plan_tree(plan, &words[i]);
	return 0;
}

static int plan_upload_command(struct plan *plan, char **words, size_t count)
{
	return plan_tree(plan, &words[0]);
}

static int plan_download(struct plan *plan, char **words, size_t count)
{
	auto_free char *name = copy_name(words[0]);
	expect_tree(plan, LANDING, count > 1 ? words[1] : ".", name, copy_download_placing());
	if (count > 1)
		respell(&words[1], LANDING);
	else
		strings_add(&plan->arguments->words, LANDING);
	return 0;
}

static int plan_policy_command(struct plan *plan, char **words, size_t count)
{
	return plan_policy(plan, &words[0]);
}

static int plan_screenshot(struct plan *plan, char **words, size_t count)
{
	return count == 2 && strcmp(words[0], "screenshot") == 0 ? plan_output(plan, &words[1]) : 0;
}

static int plan_image_add(struct plan *plan, char **words, size_t count)
{
	return plan_far_image(plan, &words[0]);
}

/* Trees come first: one may hold a link in the place of a file that is named after it. */
static const struct {
	enum option option;
	word_planner *plan;
} by_option[] = {
	{ OPTION_PATH, plan_folder },
	{ OPTION_UPLOAD, plan_upload },
	{ OPTION_SCRIPT, plan_script },
	{ OPTION_POLICY, plan_policy },
	{ OPTION_OFFERED_POLICY, plan_policy },
	{ OPTION_HTML, plan_output },
	{ OPTION_MOUNT, plan_far_folder },
	{ OPTION_PROJECT, plan_far_folder },
	{ OPTION_OFFERED_FOLDER, plan_far_folder },
	{ OPTION_FROM, plan_far_image },
};

/* Each gets the words that follow the sandbox's name, if the command takes one: at least one. */
static const struct {
	const char *command;
	int (*plan)(struct plan *plan, char **words, size_t count);
} by_command[] = {
	{ "copy", plan_copy },
	{ "upload", plan_upload_command },
	{ "download", plan_download },
	{ "policy check", plan_policy_command },
	{ "policy import", plan_policy_command },
	{ "browser", plan_screenshot },
	{ "desktop", plan_screenshot },
	{ "image add", plan_image_add },
};

int gateway_files_plan(const struct subcommand *command, struct arguments *arguments,
		       struct gateway_request *request, struct error *err)
{
	struct plan plan = { arguments, &request->transfers, err };
	const struct strings *words = &arguments->words;
	size_t named = (command->options & TAKES(NAME)) && !option_value(arguments, OPTION_NAME);
	auto_free char *here = getcwd(NULL, 0);
	int result = 0;

	request->transfers.here = arena_copy_text(&request->transfers.arena, here ? here : "/");
	request->outside_state = option_value(arguments, OPTION_PATH);
	for (size_t i = 0; i < COUNT(by_option); i++) {
		const struct strings *values = &arguments->values[by_option[i].option];

		for (size_t j = 0; j < values->count && result == 0; j++)
			result = by_option[i].plan(&plan, &values->items[j]);
	}
	for (size_t i = 0; i < COUNT(by_command) && result == 0 && words->count > named; i++)
		if (strcmp(by_command[i].command, command->name) == 0)
			result = by_command[i].plan(&plan, words->items + named,
						    words->count - named);
	if (request->transfers.count == 0) /* it is none of the far machine's business */
		request->transfers.here = "";
	return result;
}
