#include "runtime/api/temporary.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/host/store/store.h"
#include "runtime/lib/base/fd.h"

struct temporary {
	struct store store;
	struct scratch scratch;
	char *path;
};

int temporary_make(bool outside_state, struct temporary **ret_temporary, struct error *err)
{
	cleanup_with(temporary_remove) struct temporary *made = xmalloc(sizeof(*made));

	*made = (struct temporary){ STORE_CLOSED, SCRATCH_CLOSED };
	if ((outside_state ? store_open_cache : store_open)(&made->store, err) < 0 ||
	    scratch_open(&made->store, &made->scratch, err) < 0)
		return -1;
	made->path = realpath(fd_path(made->scratch.folder).text, NULL);
	if (!made->path)
		return fail(err, errno, "cannot find '%s/scratch'", made->store.path);
	*ret_temporary = take_pointer(&made);
	return 0;
}

void temporary_remove(struct temporary **variable)
{
	auto_free struct temporary *temporary = take_pointer(variable);

	if (!temporary)
		return;
	scratch_close(&temporary->scratch);
	store_close(&temporary->store);
	free(temporary->path);
}

const char *temporary_path(const struct temporary *temporary)
{
	return temporary->path;
}
