#include "runtime/host/store/store.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/host/store/rescued.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/remove.h"

/* What has a name without a dot is a throwaway sandbox, and what has a meter has run. */
static void clear_away(const struct store *store, const char *name, int folder)
{
	struct error ignored; /* the next sweep tries again */

	if (*name != '.' && faccessat(folder, "meter", F_OK, 0) == 0 &&
	    rescued_may_hold_work(folder))
		free(rescued_set_aside(store, store->scratch, name));
	else
		remove_tree(store->scratch, name, &ignored);
}

void store_sweep(const struct store *store)
{
	auto_dir DIR *dir = dir_open(store->scratch, ".");

	for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
		auto_fd int folder =
			openat(store->scratch, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		struct stat held, named;

		/* The folder may have been finished and moved out since it was opened. */
		if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0 &&
		    fstat(folder, &held) == 0 &&
		    fstatat(store->scratch, entry->d_name, &named, 0) == 0 &&
		    held.st_ino == named.st_ino)
			clear_away(store, entry->d_name, folder);
	}
}

int scratch_open(const struct store *store, struct scratch *scratch, struct error *err)
{
	*scratch = (struct scratch){ store, store_random_name(".files-"), -1 };
	store_sweep(store);
	return store_make_scratch(store, scratch->name, &scratch->folder, err);
}

void scratch_close(struct scratch *scratch)
{
	struct error ignored; /* the next sweep tries again */

	if (scratch->folder >= 0)
		remove_tree(scratch->store->scratch, scratch->name, &ignored);
	close_fd(&scratch->folder);
	free(scratch->name);
}
