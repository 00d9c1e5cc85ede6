#include "cli/check.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/copy_progress.h"
#include "runtime/frontends/remote/transport.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/wire/layout.h"

static int check_options(const struct arguments *arguments, struct error *err)
{
	for (int i = 0; i < OPTION_COUNT; i++) {
		const struct option_row *row = &option_rows[i];

		if (row->value && !row->may_be_empty && strings_contain(&arguments->values[i], ""))
			return misuse(err,
				      "--%s is empty (''); give it %s, or leave the option out",
				      row->name, row->value);
	}
	return 0;
}

/* The words of a command that runs a program are that program's, but for a name, checked later. */
static int check_words(const struct subcommand *command, const struct arguments *arguments,
		       struct error *err)
{
	size_t count = command->runs ? 0 : arguments->words.count;

	if (command->data_from > 0)
		count = smaller(count, command->data_from -
					       (option_value(arguments, OPTION_NAME) != NULL));
	for (size_t i = 0; i < count; i++)
		if (*arguments->words.items[i] == '\0')
			return misuse(
				err,
				"argument %zu of '%s' is empty (''); give it a value, or leave "
				"it out",
				i + 1, command->name);
	return 0;
}

/* These count as unset when empty, but --all would then delete what is in the default place. */
static int check_variables(const struct arguments *arguments, struct error *err)
{
	static const char *const names[] = { "CORDON_HOME", GATEWAY_VARIABLE };

	if (!option_value(arguments, OPTION_ALL) && !option_value(arguments, OPTION_ALL_IMAGES))
		return 0;
	for (size_t i = 0; i < COUNT(names); i++) {
		const char *value = getenv(names[i]);

		if (value && *value == '\0')
			return misuse(
				err,
				"%s is empty (''), so it is unclear where --all is to delete; "
				"give it a value, or unset it",
				names[i]);
	}
	return 0;
}

static int refuse_clash(const char *place, const char *first, const char *second, const char *name,
			struct error *err)
{
	return misuse(err,
		      "%s: '%s' and '%s' would both become '%s'; give each its own DEST, or merge "
		      "folders by writing them as DIR/.",
		      place, first, second, name);
}

/* `sources` are those of copy. */
static int check_sources(char *const *sources, size_t count, struct error *err)
{
	auto_strings struct strings names = { 0 };

	for (size_t i = 0; i < count; i++) {
		const char *inside = copy_word_path_inside(sources[i]);

		if (inside && *inside == '\0')
			return misuse(
				err,
				"the source '%s' has an empty path; for all of the workspace, "
				"write '%s.'",
				sources[i], sources[i]);
		strings_adopt(&names, copy_name(inside ? inside : sources[i]));
		for (size_t j = 0; j < i && strcmp(names.items[i], ".") != 0; j++)
			if (strcmp(names.items[j], names.items[i]) == 0 &&
			    strcmp(sources[j], sources[i]) != 0)
				return refuse_clash("copy", sources[j], sources[i], names.items[i],
						    err);
	}
	return 0;
}

struct upload {
	char *source, *destination;
	char *inside; /* where it lands if the destination is a folder; NULL for DIR/. */
	bool is_folder;
};

static void upload_free(struct upload *upload)
{
	free(upload->source);
	free(upload->destination);
	free(upload->inside);
}
#define auto_upload cleanup_with(upload_free)

static struct upload upload_read(const char *word)
{
	const char *colon = copy_word_colon(word);
	struct upload upload = { copy_word_source(word),
				 path_clean(SANDBOX_WORKSPACE, colon ? colon + 1 : "") };
	auto_free char *name = copy_name(upload.source);
	struct stat status;

	upload.inside = strcmp(name, ".") == 0 ? NULL : path_clean(upload.destination, name);
	upload.is_folder = lstat(upload.source, &status) == 0 && S_ISDIR(status.st_mode);
	return upload;
}

/* Whether `other` goes to the very path that `upload` takes. A folder there can hold it. */
static bool upload_clashes(const struct upload *upload, const struct upload *other)
{
	return upload->inside &&
	       ((other->inside && strcmp(upload->inside, other->inside) == 0) ||
		(!upload->is_folder && strcmp(upload->inside, other->destination) == 0));
}

/* A path that exists as it is written, and also up to its colon, could mean either. */
static int check_upload_colon(const char *word, struct error *err)
{
	const char *colon = strrchr(word, ':');

	if (!colon)
		return 0;

	auto_free char *before = span_dup(span_first(span_of(word), (size_t)(colon - word)));
	if (colon == word && copy_word_colon(word))
		return misuse(err, "--upload '%s' has an empty SRC; write it like ./src%s", word,
			      word);
	if (access(word, F_OK) == 0 && access(before, F_OK) == 0)
		return misuse(
			err,
			"--upload '%s' is a path, and so is '%s'; write '%s:.' for the first, "
			"or '%s:%s%s' for the second",
			word, before, word, before, colon[1] == '/' ? "/." : "./", colon + 1);
	return 0;
}

static int check_upload(struct strings *words, size_t index, struct error *err)
{
	char *word = words->items[index];
	auto_upload struct upload upload = upload_read(word);
	bool shares_destination = false;

	if (check_upload_colon(word, err) < 0)
		return MISUSED;
	for (size_t i = 0; i < index; i++) {
		auto_upload struct upload earlier = upload_read(words->items[i]);
		bool is_covered = upload_clashes(&earlier, &upload);

		if (strcmp(earlier.source, upload.source) == 0)
			continue;
		if (is_covered || upload_clashes(&upload, &earlier))
			return refuse_clash("--upload", words->items[i], word,
					    is_covered ? earlier.inside : upload.inside, err);
		shares_destination |= strcmp(earlier.destination, upload.destination) == 0;
	}

	/* Only the sandbox can tell whether DEST is a folder. With the slash it has to be one. */
	if (shares_destination && !span_ends(span_of(word), "/") &&
	    !span_ends(span_of(word), ":") && copy_word_colon(word)) {
		words->items[index] = xformat("%s/", word);
		free(word);
	}
	return 0;
}

int check_arguments(const struct subcommand *command, struct arguments *arguments,
		    struct error *err)
{
	if (check_options(arguments, err) < 0 || check_words(command, arguments, err) < 0 ||
	    check_variables(arguments, err) < 0)
		return MISUSED;
	for (size_t i = 0; i < arguments->values[OPTION_UPLOAD].count; i++)
		if (check_upload(&arguments->values[OPTION_UPLOAD], i, err) < 0)
			return MISUSED;
	if (command == &copy_command && arguments->words.count > 1)
		return check_sources(arguments->words.items, arguments->words.count - 1, err);
	return 0;
}
