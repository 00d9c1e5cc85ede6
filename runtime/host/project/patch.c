#include "runtime/host/project/patch.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "runtime/host/project/target.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/files/git.h"
#include "runtime/lib/files/walk.h"

static bool is_blob(uint64_t mode)
{
	return S_ISREG(mode) || S_ISLNK(mode);
}

int patch_can_hold(const struct project *project, const struct change *change)
{
	if (change->before.size > PATCH_FILE_MAX || change->after.size > PATCH_FILE_MAX)
		return 0;
	for (struct span rest = span_of(change->path), name; span_next(&rest, "/", &name);)
		if (span_is_folded(name, ".git"))
			return 0;
	if (S_ISREG(change->before.mode) && change->before.offset == NOT_PACKED)
		return target_matches(project, change->path, &change->before);
	return is_blob(change->before.mode) || is_blob(change->after.mode);
}

static int put_heading(int git, const char *path, uint64_t mode, uint64_t size)
{
	auto_buffer struct buffer line = { 0 };

	buffer_printf(&line, "\nM %s inline \"",
		      S_ISLNK(mode)  ? "120000" :
		      mode & S_IXUSR ? "100755" :
				       "100644");
	for (const char *byte = path; *byte; byte++)
		buffer_printf(&line, "\\%03o", (unsigned char)*byte);
	buffer_printf(&line, "\"\ndata %" PRIu64 "\n", size);
	return fd_write_all(git, buffer_span(&line));
}

static int put_contents(int git, const char *path, uint64_t mode, struct extent contents)
{
	char piece[EXTENT_SMALL];

	if (contents.fd < 0 || put_heading(git, path, mode, contents.size) < 0)
		return -1;
	for (uint64_t at = 0; at < contents.size; at += sizeof(piece)) {
		size_t count = smaller(contents.size - at, sizeof(piece));

		if (extent_read(contents, at, piece, count) < 0 ||
		    fd_write_all(git, (struct span){ piece, count }) < 0)
			return -1;
	}
	return 0;
}

static int put_before(int git, const struct project *project, const struct change *change)
{
	const struct version *version = &change->before;
	bool is_packed = version->offset != NOT_PACKED;
	auto_fd int original =
		is_packed ? -1 : project_open_original(project, change->path, version);

	errno = ESTALE;
	return put_contents(git, change->path, version->mode,
			    is_packed ? (struct extent){ project->baseline.pack, version->offset,
							 version->size } :
					(struct extent){ original, 0, version->size });
}

static int put_after(int git, const struct project *project, const struct change *change)
{
	const struct version *version = &change->after;
	auto_fd int fd =
		open_beneath(project->workspace, change->path,
			     S_ISLNK(version->mode) ? O_PATH | O_NOFOLLOW : OPEN_UNTRUSTED);
	char target[PATH_MAX];

	if (!S_ISLNK(version->mode))
		return put_contents(git, change->path, version->mode,
				    (struct extent){ fd, 0, version->size });

	ssize_t length = fd < 0 ? -1 : readlinkat(fd, "", target, sizeof(target));
	if (length < 0 || put_heading(git, change->path, version->mode, (uint64_t)length) < 0)
		return -1;
	return fd_write_all(git, (struct span){ target, (size_t)length });
}

static int put_commit(int git, const struct project *project, const struct changes *changes,
		      bool after, struct error *err)
{
	auto_free char *heading = xformat("\ncommit refs/heads/%s\ncommitter <> 0 +0000\ndata 0\n",
					  after ? "after" : "before");

	if (fd_write_all(git, span_after(span_of(heading), !after)) < 0)
		return fail(err, errno, "git takes no input");
	for (const struct change *change = changes->items; change < changes->items + changes->count;
	     change++) {
		int is_put = change->is_listed && is_blob(after ? change->after.mode :
								  change->before.mode) ?
				     patch_can_hold(project, change) :
				     0;

		if (is_put == 0 ||
		    (is_put > 0 && (after ? put_after : put_before)(git, project, change) == 0))
			continue;
		if (errno == ESTALE)
			return fail(err, ERR_UNAVAILABLE,
				    "'%s' is changing; pause the sandbox first", change->path);
		return fail(err, errno, "cannot put '%s' into the patch", change->path);
	}
	return 0;
}

static int keep_words(void *said, struct span piece)
{
	buffer_add_span(said, span_first(piece, 1000));
	return 0;
}

int patch_prepare(const struct project *project, const struct changes *changes,
		  const char *repository, struct error *err)
{
	static const char *const init[] = { "init", "-q", "--bare", "--template=", NULL };
	static const char *const import[] = { "-c", "core.compression=0", "fast-import", "--quiet",
					      NULL };
	auto_buffer struct buffer said = { 0 };
	auto_git struct git scratch = { 0 };
	struct error ending;
	struct program git;

	if (git_open_scratch(&scratch, repository, project->path, err) < 0 ||
	    git_read(&scratch, init, span_of(""), &said, err) < 0 ||
	    git_start(&scratch, import, &git, err) < 0)
		return fail_within(err, "--patch");

	int result = put_commit(git.input, project, changes, false, err) < 0 ?
			     -1 :
			     put_commit(git.input, project, changes, true, err);
	if (program_finish(&git, keep_words, &said, &ending) < 0 &&
	    (result == 0 || err->code == EPIPE))
		return fail(err, ending.kind, "%s: %s", ending.text, buffer_text(&said));
	return result;
}

int patch_print(const struct project *project, const char *repository, program_reader *take,
		void *context, struct error *err)
{
	static const char *const compare[] = { "diff-tree", "--patch", "--binary", "-M100%",
					       "before",    "after",   NULL };
	auto_git struct git scratch = { 0 };
	struct program git;

	if (git_open_scratch(&scratch, repository, project->path, err) < 0 ||
	    git_start(&scratch, compare, &git, err) < 0)
		return -1;
	return program_finish(&git, take, context, err);
}
