#include "policy/profile.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "policy/builtin.h"
#include "policy/reader.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"

char *profile_settings_folder(void)
{
	return path_xdg("XDG_CONFIG_HOME", ".config");
}

void profile_list(struct strings *names)
{
	auto_free char *settings = profile_settings_folder();
	auto_free char *folder = settings ? xformat("%s/profiles/", settings) : NULL;
	auto_dir DIR *dir = folder ? dir_open(AT_FDCWD, folder) : NULL;

	for (const struct builtin_file *file = builtin_files; file->name; file++)
		if (!strchr(file->name, '/'))
			strings_add(names, file->name);
	for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
		struct span file = span_of(entry->d_name);
		auto_free char *name = span_dup(span_first(file, file.length - strlen(".ini")));

		if (span_ends(file, ".ini") && !strings_contain(names, name))
			strings_add(names, name);
	}
	strings_sort(names);
}

int profile_read(const char *path, struct profile *profile, struct error *err)
{
	if ((strcmp(path, "-") == 0 ?
		     fd_read_all(STDIN_FILENO, POLICY_FILE_MAX, &profile->bytes) :
		     file_read(AT_FDCWD, path, POLICY_FILE_MAX, &profile->bytes)) == 0) {
		profile->path = xstrdup(path);
		return 0;
	}
	if (errno == EFBIG)
		return fail(err, ERR_LIMIT,
			    "the policy '%s' is over the limit of 1 MiB; split it with "
			    "'extends'",
			    path);
	return fail(err, errno, "cannot read the policy '%s'", path);
}

bool profile_is_file_name(const char *name)
{
	struct span text = span_of(name);

	return span_has(text, '/') || span_ends(text, ".ini") || span_ends(text, ".yaml") ||
	       span_ends(text, ".yml");
}

static int explain_unknown(const char *name, struct error *err)
{
	auto_strings struct strings names = { 0 };
	struct suggestion near = { .typed = name };

	profile_list(&names);
	for (size_t i = 0; i < names.count; i++)
		suggestion_offer(&near, names.items[i]);
	error_set(err, ERR_NOT_FOUND, "there is no profile '%s'", name);
	if (profile_is_file_name(name))
		return fail_advising(err, "give a file with --policy");
	return near.best ? fail_advising(err, "did you mean '%s'?", near.best) :
			   fail_advising(err, "'cordon policy list' shows the profiles");
}

int profile_find(const char *name, bool builtin_only, struct profile *profile, struct error *err)
{
	auto_free char *settings = builtin_only ? NULL : profile_settings_folder();

	if (strchr(name, '/'))
		return explain_unknown(name, err);
	if (settings) {
		auto_free char *path = xformat("%s/profiles/%s.ini", settings, name);

		if (access(path, F_OK) == 0)
			return profile_read(path, profile, err);
	}
	for (const struct builtin_file *file = builtin_files; file->name; file++) {
		if (strcasecmp(file->name, name) == 0) {
			buffer_add_text(&profile->bytes, file->text);
			return 0;
		}
	}
	return explain_unknown(name, err);
}

const char *profile_rule_set(const char *name, struct error *err)
{
	auto_buffer struct buffer known = { 0 };

	for (const struct builtin_file *file = builtin_files; file->name; file++) {
		const char *slash = span_starts(span_of(file->name), RULE_SETS) ?
					    strchr(file->name, '/') :
					    NULL;

		if (slash && strcasecmp(slash + 1, name) == 0)
			return file->text;
		if (slash)
			buffer_printf(&known, " %s", slash + 1);
	}
	error_set(err, ERR_NOT_FOUND, "there is no rule set '%s'; use one of:%s", name,
		  buffer_text(&known));
	return NULL;
}

char *profile_summary(const struct profile *profile)
{
	struct span text = buffer_span(&profile->bytes);
	struct span line = span_first(text, span_until(text, "\r\n"));
	size_t marks = span_while(line, "#;");

	return span_dup(marks > 0 ? span_trim(span_after(line, marks)) : span_of(""));
}

void profile_free(struct profile *profile)
{
	free(take_pointer(&profile->path));
	buffer_free(&profile->bytes);
}
