#include "runtime/api/internal/home.h"

#include "runtime/api/internal/running.h"
#include "runtime/api/internal/secret_source.h"
#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/git.h"
#include "runtime/lib/files/walk.h"
#include "runtime/lib/files/worktree.h"
#include "runtime/lib/wire/layout.h"

enum { START_BYTES = 4096 };

bool home_read(const struct session *session, const char *path, struct buffer *start)
{
	auto_free char *stored = xformat("home%s", path + 1);
	auto_fd int file = open_beneath(session->sandbox.folder, stored, OPEN_UNTRUSTED);

	return file >= 0 && buffer_read(start, file, START_BYTES) >= 0;
}

static int put(struct session *session, const char *path, struct span text, struct error *err)
{
	auto_free char *inside = xformat(SANDBOX_HOME "%s", path + 1);

	return copy_write((struct copy_end){ session, inside }, text, -1, &(struct progress){ 0 },
			  err);
}

static int write_files(struct session *session, const struct policy *policy, bool is_new,
		       struct error *err)
{
	auto_strings struct strings held = { 0 };

	if (policy->files.count > 0 && running_held_secrets(session, &held, err) < 0)
		return -1;
	for (size_t i = 0; i < policy->files.count; i++) {
		const struct file_section *file = &policy->files.items[i];
		auto_buffer struct buffer text = { 0 };

		if (file->secret.count > 0 ? !strings_contain(&held, file->secret.items[0].value) ||
						     home_read(session, file->path, &text) :
					     !is_new)
			continue;
		for (size_t j = 0; j < file->lines.count; j++)
			buffer_printf(&text, "%s\n", file->lines.items[j].value);
		if (put(session, file->path, buffer_span(&text), err) < 0)
			return fail_within(err, "%s", file->origin);
	}
	return 0;
}

int home_catch_up(struct session *session, const struct policy *policy, struct error *err)
{
	return write_files(session, policy, false, err);
}

/* `settings` is what git config --null prints, where the last value counts. */
static void add_setting(struct buffer *text, struct span settings, const char *key,
			const char *variable, const char *fallback)
{
	auto_free char *prefix = xformat("user.%s\n", key);
	struct span value = span_of(fallback);

	for (struct span line; span_split(settings, '\0', &line, &settings);)
		if (span_starts(line, prefix))
			value = span_after(line, strlen(prefix));
	if (environment_get(variable) && *environment_get(variable))
		value = span_of(environment_get(variable));
	buffer_printf(text, "\t%s = \"", key);
	for (size_t i = 0; i < span_until(value, "\n"); i++)
		buffer_printf(text, strchr("\"\\", value.data[i]) ? "\\%c" : "%c", value.data[i]);
	buffer_add_text(text, "\"\n");
}

/* A ~/.gitconfig outranks this file, so one that `home` brings keeps its say. */
static int write_identity(struct session *session, const char *folder, struct error *err)
{
	static const char *const ask[] = { "config", "--null", "--get-regexp", "^user\\.", NULL };
	auto_buffer struct buffer settings = { 0 }, text = { 0 };
	auto_free char *real = folder ? path_real(folder) : NULL,
		       *top = real ? worktree_top(real) : NULL,
		       *nobody = xformat(SANDBOX_USER "@%s.invalid", session_name(session));
	auto_git struct git git = { 0 };
	struct error ignored; /* git fails if nothing is set */

	if ((top ? git_open(&git, top, top, &ignored) :
		   git_open_settings(&git, real ? real : "/nonexistent", &ignored)) == 0)
		git_read(&git, ask, span_of(""), &settings, &ignored);
	buffer_add_text(&text, "[user]\n");
	add_setting(&text, buffer_span(&settings), "name", "GIT_AUTHOR_NAME",
		    session_name(session));
	add_setting(&text, buffer_span(&settings), "email", "GIT_AUTHOR_EMAIL", nobody);
	return put(session, "~/.config/git/config", buffer_span(&text), err);
}

static int copy_in(struct session *session, const struct policy *policy, const struct entry *entry,
		   struct copy_options options, struct error *err)
{
	struct stat status;
	bool is_folder = stat(entry->resolved, &status) == 0 && S_ISDIR(status.st_mode);
	auto_free char *source = xformat("%s%s", entry->resolved, is_folder ? "/." : ""),
		       *inside = xformat(SANDBOX_HOME "%s", entry->value + strlen(path_home()));
	const struct entry *hidden = entries_covering(&policy->hide, entry->resolved);

	if (hidden)
		return fail(err, ERR_DENIED,
			    "'%s' is in '%s', which %s hides; remove one of the two", entry->value,
			    hidden->value, hidden->origin);
	secret_sources_warn_of_uploads(session, policy,
				       &(struct strings){ (char **)&entry->resolved, 1 }, false);
	options.placing = PLACE_MAKE_PARENTS;
	options.ignored = NULL;
	return copy_tree((struct copy_end){ NULL, source }, (struct copy_end){ session, inside },
			 &options, err);
}

int home_furnish(struct session *session, const struct policy *policy, const char *folder,
		 const struct copy_options *options, struct error *err)
{
	if ((policy->git_identity.value && write_identity(session, folder, err) < 0) ||
	    write_files(session, policy, true, err) < 0)
		return -1;
	for (size_t i = 0; i < policy->home.count; i++)
		if (copy_in(session, policy, &policy->home.items[i], *options, err) < 0)
			return fail_within(err, "%s", policy->home.items[i].origin);
	return 0;
}
