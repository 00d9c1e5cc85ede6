#include "policy/share.h"

#include <string.h>

#include "runtime/lib/base/path.h"
#include "runtime/lib/base/span.h"

int share_parse(const char *text, struct share *share, struct error *err)
{
	static const char *const own_places[] = { "/proc", "/sys", "/dev/pts", "/etc/ssl/certs" };
	struct span rest = span_of(text), folder, place;

	share->read_only = span_ends(rest, ":ro");
	if (share->read_only || span_ends(rest, ":rw"))
		rest.length -= strlen(":ro");
	span_split(rest, ':', &folder, &place);
	if (folder.length == 0 || span_has(place, ':'))
		return fail(err, ERR_INVALID,
			    "'%s' is not DIR[:DEST][:ro]; write it like ./src:/workspace/src:ro",
			    text);
	share->folder = span_dup(folder);

	auto_free char *inside = place.length > 0 ? span_dup(place) : path_leaf(share->folder);
	share->inside = path_clean("/workspace", inside);
	for (size_t i = 0; (place.length > 0 || *text == '/') && i < COUNT(own_places); i++)
		if (path_within(own_places[i], share->inside) ||
		    path_within(share->inside, own_places[i]))
			return fail(err, ERR_INVALID,
				    "'%s' would cover the sandbox's own %s; give another DEST",
				    text, own_places[i]);
	return 0;
}

void share_free(struct share *share)
{
	free(share->folder);
	free(share->inside);
}
