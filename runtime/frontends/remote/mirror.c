#include "runtime/frontends/remote/mirror.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/receive.h"

static char *place_of(const struct mirror *mirror, const char *path)
{
	auto_free char *clean = path_clean("/", path);

	return xformat("%s%s", mirror->root, strcmp(clean, "/") == 0 ? "" : clean);
}

/* An earlier transfer may have been a link, which means something else on this machine. */
static int make_folder(const char *folder, const char *name, struct error *err)
{
	auto_free char *real = path_resolve(folder, NULL);

	if (!real || strcmp(real, folder) != 0)
		return fail(err, ERR_INVALID,
			    "'%s' lies behind a link that is sent too; send them apart", name);
	return path_make_folders(folder, 0755) < 0 ? fail(err, errno, "cannot make '%s'", folder) :
						     0;
}

static int take_transfer(const struct mirror *mirror, const struct transfer *transfer,
			 struct wire *wire, struct error *err)
{
	auto_free char *place = place_of(mirror, transfer->far), *folder = path_parent(place),
		       *name = path_leaf(place);
	bool gathers = transfer->placing & PLACE_INTO_FOLDER && strcmp(transfer->name, ".") == 0;

	if (make_folder(gathers ? place : folder, transfer->far, err) < 0)
		return -1;
	if (transfer->kind == TRANSFER_FILE_BACK) /* it may have come in a tree, even as a link */
		unlink(place);
	return transfer_comes_back(transfer) ?
		       0 :
		       receive_tree(wire, folder, name, PLACE_INTO_FOLDER, err);
}

int mirror_fill(struct mirror *mirror, const struct gateway_request *request, struct mux *mux,
		struct error *err)
{
	const struct transfers *transfers = &request->transfers;

	if (transfers->count == 0)
		return 0;
	if (temporary_make(request->outside_state, &mirror->folder, err) < 0)
		return -1;

	/* One level down, so that no transfer sets the mode of the private folder. */
	mirror->root = xformat("%s/root", temporary_path(mirror->folder));
	fd_raise_limit();
	for (size_t i = 0; i < transfers->count; i++)
		if (take_transfer(mirror, &transfers->items[i], &mux->in, err) < 0)
			return -1;

	auto_free char *here = place_of(mirror, transfers->here);
	if (make_folder(here, transfers->here, err) < 0)
		return -1;
	return chdir(here) < 0 ? fail(err, errno, "cannot enter '%s'", here) : 0;
}

/* The command has already said what it could not copy. */
int mirror_send_back(const struct mirror *mirror, const struct transfers *transfers,
		     struct mux *mux, struct error *err)
{
	struct sender sender = { { mux->out.to, .progress = &mux->progress } };
	int result = 0;

	for (size_t i = 0; i < transfers->count && result == 0; i++) {
		const struct transfer *transfer = &transfers->items[i];
		auto_free char *place = place_of(mirror, transfer->far);
		struct stat status;

		if (!transfer_comes_back(transfer) || lstat(place, &status) < 0)
			continue;
		mux_put(mux, FRAME_TRANSFER, (uint32_t)i, span_of(""));
		result = mux_flush(mux, err) < 0 ?
				 -1 :
				 transfer_send(transfer->kind, place, &sender, err);
	}
	wire_free(&sender.wire);
	return result == 0 ? 0 : -1;
}

void mirror_close(struct mirror *mirror)
{
	temporary_remove(&mirror->folder);
	free(mirror->root);
}
