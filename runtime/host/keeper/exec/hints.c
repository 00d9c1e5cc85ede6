#include "runtime/host/keeper/exec/hints.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/syscall.h>

#include "runtime/lib/base/path.h"

#define NO_NAMESPACES                                                                            \
	"it tried to make a namespace or a mount, as a sandbox or a container of its own does; " \
	"turn that off, since Cordon is the sandbox"
#define NO_TRACING                                                                                 \
	"it tried to trace a process, as debuggers and LeakSanitizer do; use --profile debug, or " \
	"put 'ptrace = yes' under [process] in the policy"
#define NO_SET_ID                                                                               \
	"it tried to set a set-user-id or set-group-id bit, which a sandbox that can write to " \
	"the host may not; use --project in place of a writable mount or grant"

static const struct {
	int call;
	const char *hint;
} calls[] = {
	{ SYS_clone, NO_NAMESPACES }, { SYS_unshare, NO_NAMESPACES }, { SYS_setns, NO_NAMESPACES },
	{ SYS_mount, NO_NAMESPACES }, { SYS_chroot, NO_NAMESPACES },  { SYS_ptrace, NO_TRACING },
	{ SYS_fchmod, NO_SET_ID },    { SYS_fchmodat, NO_SET_ID },
#ifdef SYS_chmod
	{ SYS_chmod, NO_SET_ID },
#endif
};

/* With one of these words, they need root and a root to write to. */
static const char *const installers[] = { "apt", "apt-get", "dpkg",   "dnf",
					  "yum", "zypper",  "pacman", "apk" };
static const char *const installing[] = { "install", "update", "upgrade", "add", "in",
					  "-i",      "-S",     "-Sy",     "-Syu" };

/* Telemetry, crash reports, and checks for updates and plugins, as HOST/PATH */
static const char *const background[] = {
	"*telemetry*",
	"*analytics*",
	"*statsig*",
	"*.sentry.io/*",
	"*.datadoghq.com/*",
	"*.segment.*",
	"*.posthog.com/*",
	"*/event_logging/*",
	"update.*",
	"registry.npmjs.org/npm",
	"pypi.org/simple/pip/",
	"downloads.claude.ai/*",
	"play.googleapis.com/log*",
	"registry.npmjs.org/@google*gemini-cli*",
	"*github*.com/*/claude-plugins-official*",
	"*github*.com/*openai/plugins*",
	"raw.githubusercontent.com/openai/codex/*",
	"chatgpt.com/backend-api/*plugins/*",
	"registry.npmjs.org/@opencode-ai*",
};

static void note_files(struct granted_files *files, const struct entries *grants, bool is_writable)
{
	struct stat status;

	for (size_t i = 0; i < grants->count; i++)
		if (stat(grants->items[i].resolved, &status) == 0 && S_ISREG(status.st_mode))
			*list_append(&files->arena, &files->list) =
				(struct granted_file){ &grants->items[i], status.st_ino,
						       is_writable };
}

void hints_note_files(struct granted_files *files, const struct policy *policy)
{
	note_files(files, &policy->read, false);
	note_files(files, &policy->write, true);
}

const char *hints_for_call(int call)
{
	for (size_t i = 0; i < COUNT(calls); i++)
		if (calls[i].call == call)
			return calls[i].hint;
	return NULL;
}

bool hints_is_background(const json_t *denial)
{
	const char *path = json_text(denial, "path");
	auto_free char *place = xformat("%s%s", json_text(denial, "host"), *path ? path : "/");

	for (size_t i = 0; i < COUNT(background); i++)
		if (fnmatch(background[i], place, 0) == 0)
			return true;
	return strcmp(json_text(denial, "protocol"), "udp") == 0 &&
	       json_number(denial, "port") == 443; /* HTTP/3 */
}

bool hints_mentions(const json_t *argv, const char *text)
{
	for (size_t i = 0; *text && i < json_array_size(argv); i++)
		if (strstr(json_string_value(json_array_get(argv, i)), text))
			return true;
	return false;
}

/* A client gives up at the denial that matters, so of equals the last is taken. */
void hints_order_denials(json_t *denials, const json_t *argv)
{
	size_t best = 0, index;
	int best_score = 0;
	json_t *denial;

	json_array_foreach(denials, index, denial) {
		int score = hints_mentions(argv, json_text(denial, "host")) ?
				    2 :
				    !hints_is_background(denial);

		if (score >= best_score) {
			best = index;
			best_score = score;
		}
	}
	if (best > 0) {
		json_array_insert(denials, 0, json_array_get(denials, best));
		json_array_remove(denials, best + 1);
	}
}

char *hints_for_denials(const json_t *denials, uint64_t count)
{
	auto_free char *more =
		count > 1 ? xformat(" (and %" PRIu64 " more)", count - 1) : xstrdup("");
	const json_t *denial;
	size_t index;

	json_array_foreach(denials, index, denial)
		if (!hints_is_background(denial))
			return xformat("denied: %s%s; to allow it: %s", json_text(denial, "detail"),
				       more, json_text(denial, "fix"));
	return NULL;
}

void hints_add(char **hint, char *more)
{
	auto_free char *first = *hint, *second = more;

	*hint = first && second ? xformat("%s; also, %s", first, second) :
		first           ? take_pointer(&first) :
				  take_pointer(&second);
}

static bool is_installer(struct span command)
{
	struct span word;

	while (span_next(&command, " \t", &word) && memchr(word.data, '=', word.length))
		continue;

	auto_free char *path = span_dup(word), *name = path_leaf(path);
	size_t known = 0;
	while (known < COUNT(installers) && strcmp(name, installers[known]) != 0)
		known++;
	while (known < COUNT(installers) && span_next(&command, " \t", &word))
		for (size_t i = 0; i < COUNT(installing); i++)
			if (span_is(word, installing[i]))
				return true;
	return strcmp(name, "sudo") == 0;
}

/* The program itself, or one that a shell's script starts. */
static bool runs_installer(const json_t *argv)
{
	bool is_script = json_array_size(argv) == 3 &&
			 span_ends(span_of(json_string_value(json_array_get(argv, 1))), "c");
	auto_buffer struct buffer line = { 0 };

	for (size_t i = 2 * (size_t)is_script; i < json_array_size(argv); i++)
		buffer_printf(&line, "%s ", json_string_value(json_array_get(argv, i)));
	for (struct span rest = buffer_span(&line), command;
	     span_next(&rest, is_script ? ";&|(\n" : "", &command);)
		if (is_installer(command))
			return true;
	return false;
}

char *hints_for_command(const struct keeper *keeper, const struct granted_files *files,
			const json_t *argv)
{
	if (!*keeper->record.image && runs_installer(argv))
		return xstrdup("the system here is the host's, and read-only; to install packages, "
			       "make the sandbox --from an image");
	if (!keeper_gives_root(keeper) && runs_installer(argv))
		return xformat("installing packages needs root; run 'cordon policy set %s --user "
			       "root', and 'cordon stop' it",
			       keeper->sandbox.name);
	for (size_t i = 0; i < files->list.count; i++) {
		const struct entry *grant = files->list.items[i].grant;
		auto_free char *name = path_leaf(grant->inside ? grant->inside : grant->resolved);

		if (files->list.items[i].is_writable && hints_mentions(argv, name))
			return xformat(
				"'%s' is granted as a single file, which can be written in place "
				"but not replaced, as most editors do; grant its folder",
				grant->resolved);
	}
	return NULL;
}

char *hints_for_stale_file(struct granted_files *files, bool has_failed)
{
	struct stat status;

	for (struct granted_file *file = files->list.items;
	     file < files->list.items + files->list.count; file++) {
		if ((file->was_told && !has_failed) ||
		    (stat(file->grant->resolved, &status) == 0 && status.st_ino == file->inode))
			continue;
		file->was_told = true;
		return xformat("the host has replaced '%s', and the sandbox still has the old one; "
			       "'cordon stop' it, or grant the folder",
			       file->grant->resolved);
	}
	return NULL;
}
