#include "runtime/host/project/merge.h"

#include <errno.h>
#include <sys/mman.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/files/git.h"

static bool can_merge(const struct version *version)
{
	return S_ISREG(version->mode) && version->offset != NOT_PACKED &&
	       version->size <= PACKED_FILE_MAX;
}

static struct extent contents_of(const struct baseline *baseline, const struct version *version)
{
	return (struct extent){ baseline->pack, version->offset, version->size };
}

/* Returns a file in memory that holds the version, or -1 and leaves errno. */
static int unpack(const struct baseline *baseline, const struct version *version)
{
	auto_fd int file = memfd_create("version", MFD_CLOEXEC);

	if (file < 0 || extent_copy(contents_of(baseline, version), file, 0) < 0)
		return -1;
	return take_fd(&file);
}

int merge_versions(struct project *project, const struct version *base,
		   const struct version *target, const struct version *source,
		   struct version *ret_merged, struct error *err)
{
	struct baseline *baseline = &project->baseline;
	auto_fd int ours = -1, original = -1, theirs = -1;
	auto_buffer struct buffer text = { 0 };

	if (!can_merge(base) || !can_merge(target) || !can_merge(source) ||
	    extent_equal(contents_of(baseline, base), contents_of(baseline, target)))
		return 0;
	if ((ours = unpack(baseline, target)) < 0 || (original = unpack(baseline, base)) < 0 ||
	    (theirs = unpack(baseline, source)) < 0)
		return fail(err, errno, "cannot read its versions");

	int is_merged = git_merge_files(ours, original, theirs, project->path, &text, err);
	if (is_merged <= 0)
		return is_merged;
	/* Whichever side has changed whether it is executable decides that. */
	*ret_merged = (struct version){ modes_agree(base->mode, source->mode) ? target->mode :
										source->mode };
	return baseline_pack_bytes(baseline, buffer_span(&text), ret_merged) < 0 ?
		       fail(err, errno, "cannot keep the result") :
		       1;
}
