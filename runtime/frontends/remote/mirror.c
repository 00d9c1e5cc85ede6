#include "runtime/frontends/remote/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/receive.h"

/* A store that has only scratch/, so that what a killed process left there is swept too. */
static int open_cache(struct store *store, struct error *err)
{
	store->path = path_xdg("XDG_CACHE_HOME", ".cache");
	if (!store->path)
		return fail(err, 0, "there is no place for the files; set HOME there");

	auto_free char *scratch = xformat("%s/scratch", store->path);
	if (path_make_folders(scratch, 0700) < 0 ||
	    (store->scratch = open(scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return fail(err, errno, "cannot make '%s'", scratch);
	return 0;
}

static char *place_of(const struct mirror *mirror, const char *path)
{
	auto_free char *clean = path_clean("/", path);

	return xformat("%s%s", mirror->root, strcmp(clean, "/") == 0 ? "" : clean);
}

/* An earlier parcel may have been a link, which means something else on this machine. */
static int make_folder(const char *folder, const char *name, struct error *err)
{
	auto_free char *real = path_resolve(folder, NULL);

	if (!real || strcmp(real, folder) != 0)
		return fail(err, 0, "'%s' lies behind a link that is sent too; send them apart",
			    name);
	return path_make_folders(folder, 0755) < 0 ? fail(err, errno, "cannot make '%s'", folder) :
						     0;
}

static int take_parcel(const struct mirror *mirror, const struct parcel *parcel, struct wire *wire,
		       struct error *err)
{
	auto_free char *place = place_of(mirror, parcel->far), *folder = path_parent(place),
		       *name = path_leaf(place);
	bool gathers = parcel->placing & PLACE_INTO_FOLDER && strcmp(parcel->name, ".") == 0;

	if (make_folder(gathers ? place : folder, parcel->far, err) < 0)
		return -1;
	if (parcel->kind == PARCEL_FILE_BACK) /* it may have come in a tree, even as a link */
		unlink(place);
	return parcel_comes_back(parcel) ? 0 :
					   receive_tree(wire, folder, name, PLACE_INTO_FOLDER, err);
}

int mirror_fill(struct mirror *mirror, const struct gateway_request *request, struct line *line,
		struct error *err)
{
	const struct parcels *parcels = &request->parcels;
	auto_free char *state = NULL;

	if (parcels->count == 0)
		return 0;
	if ((request->outside_state ? open_cache : store_open)(&mirror->store, err) < 0 ||
	    scratch_open(&mirror->store, &mirror->scratch, err) < 0)
		return -1;
	state = realpath(fd_path(mirror->scratch.folder).text, NULL);
	if (!state)
		return fail(err, errno, "cannot find '%s/scratch'", mirror->store.path);

	/* One level down, so that no parcel sets the mode of the private folder. */
	mirror->root = xformat("%s/root", state);
	fd_raise_limit();
	for (size_t i = 0; i < parcels->count; i++)
		if (take_parcel(mirror, &parcels->items[i], &line->in, err) < 0)
			return -1;

	auto_free char *here = place_of(mirror, parcels->here);
	if (make_folder(here, parcels->here, err) < 0)
		return -1;
	return chdir(here) < 0 ? fail(err, errno, "cannot enter '%s'", here) : 0;
}

/* The command has already said what it could not copy. */
int mirror_send_back(const struct mirror *mirror, const struct parcels *parcels, struct line *line,
		     struct error *err)
{
	struct sender sender = { { line->out.to, .progress = &line->progress } };
	int result = 0;

	for (size_t i = 0; i < parcels->count && result == 0; i++) {
		const struct parcel *parcel = &parcels->items[i];
		auto_free char *place = place_of(mirror, parcel->far);
		struct stat status;

		if (!parcel_comes_back(parcel) || lstat(place, &status) < 0)
			continue;
		line_put(line, FRAME_PARCEL, (uint32_t)i, span_of(""));
		result = line_flush(line, err) < 0 ? -1 :
						     parcel_send(parcel->kind, place, &sender, err);
	}
	wire_free(&sender.wire);
	return result == 0 ? 0 : -1;
}

void mirror_close(struct mirror *mirror)
{
	scratch_close(&mirror->scratch);
	store_close(&mirror->store);
	free(mirror->root);
}
