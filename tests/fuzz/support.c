#include "tests/fuzz/support.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/remove.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/isolate/landlock.h"

/*
 * Of CPU time, for one input: libFuzzer's own limit is of wall time, which a busy machine uses up.
 */
enum { INPUT_SECONDS_MAX = 20 };
enum { DESCRIPTORS_MAX = 100 };

static const char *const surroundings[] = { ".", "outside", "outside/file" };

static struct {
	char *root, *path;
	int around, folder;
	struct stat before[COUNT(surroundings)];
} scratch;

void fuzz_fail(const char *file, int line, const char *claim)
{
	fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, claim);
	abort();
}

/* fuzz.mk has the calls that no target may make lead here. */
void fuzz_forbidden(void);
void fuzz_forbidden(void)
{
	fuzz_fail(__FILE__, __LINE__, "a target opens no socket, and starts or signals no process");
}

bool fuzz_compare(struct span a, struct span b)
{
	auto_buffer struct buffer shown = { 0 };

	if (span_same(a, b))
		return true;
	text_escape(&shown, a);
	buffer_add_byte(&shown, '\n');
	text_escape(&shown, b);
	fprintf(stderr, "%s\n", buffer_text(&shown));
	return false;
}

unsigned take_choice(struct span *input, unsigned count)
{
	struct span byte;

	return span_take(input, 1, &byte) ? (unsigned char)(byte.data[0] - '0') % count : 0;
}

bool take_part(struct span *input, struct span *part)
{
	bool any = input->length > 0;

	*part = span_first(*input, span_find(*input, span_of("~~")));
	*input = span_after(*input, part->length + 2);
	return any;
}

struct span take_until(struct span *input, char separator)
{
	struct span before;

	span_split(*input, separator, &before, input);
	return before;
}

bool is_harmless_text(struct span text, const char *allowed)
{
	uint32_t c;

	for (size_t length; (length = utf8_decode(text, &c)) > 0; text = span_after(text, length))
		if ((c < ' ' || (c >= 0x7f && c < 0xa0)) && !span_has(span_of(allowed), (char)c))
			return false;
	return text.length == 0;
}

void drain(int fd, struct buffer *into)
{
	while (buffer_read(into, fd, 4096) > 0)
		continue;
}

int scratch_folder(void)
{
	return scratch.folder;
}

const char *scratch_path(void)
{
	return scratch.path;
}

void scratch_put(const char *name, struct span content)
{
	auto_free char *path = xformat("%s/%s", scratch.path, name), *parent = path_parent(path);

	check(!strchr(name, '/') || path_make_folders(parent, 0700) == 0);
	unlink(path);
	check(file_create(AT_FDCWD, path, 0600, content) == 0);
}

static void check_and_empty(int parent, const char *name, mode_t other_type)
{
	check(fchmodat(parent, name, 0700, 0) == 0);

	auto_dir DIR *dir = must(dir_open(parent, name));
	for (const struct dirent *entry; (entry = dir_next(dir));) {
		struct stat status;

		check(fstatat(dirfd(dir), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0);

		mode_t type = status.st_mode & S_IFMT;
		check(!(status.st_mode & (S_ISUID | S_ISGID)) && status.st_uid == geteuid());
		check(type == S_IFREG || type == S_IFDIR || type == S_IFLNK || type == other_type);
		if (type == S_IFDIR)
			check_and_empty(dirfd(dir), entry->d_name, other_type);
		check(unlinkat(dirfd(dir), entry->d_name, type == S_IFDIR ? AT_REMOVEDIR : 0) == 0);
	}
}

void scratch_clear(mode_t other_type)
{
	for (size_t i = 0; i < COUNT(surroundings); i++) {
		const struct stat *before = &scratch.before[i];
		struct stat now;

		check(fstatat(scratch.around, surroundings[i], &now, AT_SYMLINK_NOFOLLOW) == 0);
		check(now.st_mtime == 0 && now.st_ino == before->st_ino &&
		      now.st_mode == before->st_mode && now.st_nlink == before->st_nlink);
	}
	check_and_empty(scratch.around, "work", other_type);
}

static void remove_scratch(void)
{
	struct error
		ignored; /* Landlock leaves the folder itself, in the one that run.py removes */

	remove_tree(AT_FDCWD, scratch.root, &ignored);
}

static void make_scratch(void)
{
	const char *temporary = getenv("TMPDIR");
	auto_free char *pattern = xformat("%s/cordon-fuzz-XXXXXX", temporary ? temporary : "/tmp");

	scratch.root = must(realpath(must(mkdtemp(pattern)), NULL));
	scratch.path = xformat("%s/work", scratch.root);
	scratch.around = open(scratch.root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	check(mkdirat(scratch.around, "work", 0700) == 0 &&
	      mkdirat(scratch.around, "outside", 0700) == 0 &&
	      file_create(scratch.around, "outside/file", 0600, span_of("kept")) == 0);
	scratch.folder = open(scratch.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (size_t i = 0; i < COUNT(surroundings); i++)
		check(utimensat(scratch.around, surroundings[i], (struct timespec[2]){ 0 }, 0) ==
			      0 &&
		      fstatat(scratch.around, surroundings[i], &scratch.before[i], 0) == 0);
	check(atexit(remove_scratch) == 0);
}

static void on_overtime(int signal)
{
	static const char words[] = "one input has used too much CPU time\n";

	if (write(STDERR_FILENO, words, sizeof(words) - 1) != 0)
		abort();
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	struct error err;

	make_scratch();

	const struct place places[] = { { "/", USE_READ },
					{ "/dev/null", USE_WRITE },
					{ ".", USE_WRITE },
					{ scratch.root, USE_WRITE } };
	check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	check(landlock_abi() == 0 || landlock_confine(places, COUNT(places), &err) == 0);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGPROF, on_overtime);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = INPUT_SECONDS_MAX }, NULL);
	fuzz_one((struct span){ (const char *)data, size });
	setitimer(ITIMER_PROF, &(struct itimerval){ 0 }, NULL);

	auto_fd int lowest_free = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	check(lowest_free >= 0 && lowest_free < DESCRIPTORS_MAX);
	return 0;
}
