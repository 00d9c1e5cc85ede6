#include "runtime/host/store/sandbox.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>

#include "runtime/host/store/rescued.h"
#include "runtime/host/store/usage.h"
#include "runtime/lib/base/remove.h"

static int remove_folder(const struct store *store, const struct sandbox *sandbox,
			 struct error *err)
{
	if (sandbox->throwaway)
		return remove_tree(store->scratch, sandbox->name, err);

	auto_free char *doomed = store_random_name(".old-");
	if (flock(sandbox->folder, LOCK_EX) < 0 ||
	    renameat(store->sandboxes, sandbox->name, store->scratch, doomed) < 0)
		return fail(err, errno, "cannot delete the sandbox '%s'", sandbox->name);
	if (remove_tree(store->scratch, doomed, err) < 0)
		return fail_within(err, "files of '%s' remain in '%s/scratch'", sandbox->name,
				   store->path);
	return 0;
}

static int set_aside(const struct store *store, const struct sandbox *sandbox, char **ret_pending,
		     struct error *err)
{
	int parent = sandbox->throwaway ? store->scratch : store->sandboxes;
	auto_free char *pending = flock(sandbox->folder, LOCK_EX) < 0 ?
					  NULL :
					  rescued_set_aside(store, parent, sandbox->name);

	if (!pending) {
		error_set(err, errno, "cannot save the unapplied work of '%s'", sandbox->name);
		return fail_advising(err, "make room in '%s', or delete it with --discard",
				     store->path);
	}
	if (ret_pending)
		*ret_pending = take_pointer(&pending);
	return 0;
}

int sandbox_erase(const struct store *store, const struct sandbox *sandbox, enum erasure erasure,
		  char **ret_pending, struct error *err)
{
	json_auto_t *row = NULL;

	if (usage_final_row(sandbox, erasure == ERASE_EXPIRED, &row, err) < 0)
		return -1;

	bool is_kept = !row || usage_keep(store, row);
	int result = erasure != ERASE_DISCARDING && rescued_may_hold_work(sandbox->folder) ?
			     set_aside(store, sandbox, ret_pending, err) :
			     remove_folder(store, sandbox, err);
	if (!is_kept) /* there may be room for it now */
		usage_keep(store, row);
	return result;
}
