#include "runtime/host/project/fetched.h"

#include <errno.h>

#include "runtime/host/project/commits.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/files/git.h"

struct lookup {
	struct git git;
	char *commit, *pathspec;
};

static void lookup_free(struct lookup *lookup)
{
	git_close(&lookup->git);
	free(lookup->commit);
	free(lookup->pathspec);
}

static char *id_at(struct span text)
{
	return span_dup(span_first(text, commits_id_length(text)));
}

static int find_merged(struct lookup *lookup, const struct project *project, struct error *err)
{
	auto_free char *fetched = xformat("refs/remotes/cordon/%s/HEAD", project->pull->sandbox);
	const char *const arguments[] = { "merge-base", "HEAD", fetched, NULL };
	auto_buffer struct buffer id = { 0 };

	if (git_open(&lookup->git, project->path, project->path, err) < 0 ||
	    git_read(&lookup->git, arguments, span_of(""), &id, err) < 0)
		return -1;
	lookup->commit = id_at(buffer_span(&id));
	return 0;
}

/* Whether the path had that version in the commit or before it. If not, the commit is the older. */
static int has_had(const struct lookup *lookup, const struct baseline *baseline,
		   const struct version *version, struct error *err)
{
	static const char *const hash[] = { "hash-object", "--stdin", "--no-filters", NULL };
	const char *const list[] = {
		"rev-list",       "--objects", "--max-count=1000", lookup->commit, "--",
		lookup->pathspec, NULL
	};
	auto_buffer struct buffer contents = { 0 }, answer = { 0 }, objects = { 0 };

	if (!S_ISREG(version->mode) || version->offset == NOT_PACKED ||
	    version->size > PACKED_FILE_MAX)
		return 0;
	if (extent_read((struct extent){ baseline->pack, version->offset, version->size }, 0,
			buffer_reserve(&contents, version->size + 1), version->size) < 0)
		return fail(err, errno, "cannot read the project's originals");
	buffer_commit(&contents, version->size);
	if (git_read(&lookup->git, hash, buffer_span(&contents), &answer, err) < 0 ||
	    git_read(&lookup->git, list, span_of(""), &objects, err) < 0)
		return -1;

	auto_free char *id = id_at(buffer_span(&answer));
	return strstr(buffer_text(&objects), id) != NULL;
}

static int pack_file(const struct lookup *lookup, struct baseline *baseline,
		     struct version *ret_version, struct error *err)
{
	const char *const find[] = { "ls-tree", "--full-tree",    lookup->commit,
				     "--",      lookup->pathspec, NULL };
	auto_buffer struct buffer entry = { 0 }, contents = { 0 };

	if (git_read(&lookup->git, find, span_of(""), &entry, err) < 0)
		return -1;

	bool is_executable = span_starts(buffer_span(&entry), "100755 blob ");
	if (!is_executable && !span_starts(buffer_span(&entry), "100644 blob "))
		return 0;

	auto_free char *id = id_at(span_after(buffer_span(&entry), strlen("100644 blob ")));
	const char *const read[] = { "cat-file", "blob", id, NULL };
	struct version version = { S_IFREG | (is_executable ? 0755 : 0644) };
	if (git_read(&lookup->git, read, span_of(""), &contents, err) < 0)
		return -1;
	if (baseline_pack_bytes(baseline, buffer_span(&contents), &version) < 0)
		return fail(err, errno, "cannot keep the version that was fetched");
	*ret_version = version;
	return 1;
}

int fetched_advance_base(struct project *project, const char *path, struct version *base,
			 struct error *err)
{
	cleanup_with(lookup_free) struct lookup lookup = { .pathspec = xformat(":(top,literal)%s",
									       path) };
	int result = find_merged(&lookup, project, err) < 0 ? -1 : 1;

	if (result > 0 && base->mode)
		result = has_had(&lookup, &project->baseline, base, err);
	if (result > 0)
		result = pack_file(&lookup, &project->baseline, base, err);
	/* Without git, a repository or a fetch, the baseline stands. */
	return result < 0 && !is_shortage(err->code) ? 0 : result;
}
