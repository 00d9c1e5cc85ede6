#include "runtime/api/internal/save_root.h"

#include <errno.h>
#include <fcntl.h>

#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/hold.h"
#include "runtime/api/internal/import.h"
#include "runtime/api/sandboxes.h"
#include "runtime/host/store/trust.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/pem.h"
#include "runtime/lib/files/walk.h"
#include "runtime/lib/isolate/overlay.h"
#include "runtime/lib/wire/layout.h"

/* The layer holds only the empty mount point of each. */
static void list_grants(const struct policy *policy, struct strings *paths)
{
	const struct entries *const kinds[] = { &policy->read, &policy->write, &policy->devices };

	for (size_t kind = 0; kind < COUNT(kinds); kind++)
		for (size_t i = 0; i < kinds[kind]->count; i++) {
			const struct entry *grant = &kinds[kind]->items[i];

			strings_add(paths, grant->inside ? grant->inside : grant->value);
			if (!grant->inside && grant->resolved)
				strings_add(paths, grant->resolved);
		}
}

/* The CA is the first certificate of its file. A sandbox that has never started has none. */
static int read_authority(const struct sandbox *sandbox, const struct policy *policy,
			  struct buffer *pem, struct error *err)
{
	auto_free char *path = xformat("%s/public/" TRUST_CA, trust_folder(sandbox, policy));

	if (file_read(sandbox->folder, path, SIZE_MAX - 1, pem) < 0 && errno != ENOENT)
		return fail(err, errno, "cannot read its CA");

	struct span rest = buffer_span(pem), first;
	buffer_truncate(pem, pem_next_certificate(&rest, &first) ? first.length : 0);
	return 0;
}

static int save_held(struct session *session, const char *id, const struct image_options *options,
		     struct image *image, struct error *err)
{
	const struct sandbox *sandbox = &session->sandbox;
	auto_free char *label = xformat("sandbox %s", sandbox->name);
	auto_strings struct strings left_out = { 0 };
	auto_image struct image beneath = IMAGE_CLOSED;
	auto_buffer struct buffer authority = { 0 };
	auto_policy struct policy *policy = NULL;
	auto_arena struct arena arena = { 0 };
	auto_fd int base = -1, layer = -1;
	struct image_record record;

	if (session_read_policy(session, &policy, err) < 0 ||
	    read_authority(sandbox, policy, &authority, err) < 0 ||
	    image_open(&session->store, id, &beneath, err) < 0 ||
	    image_read_record(&session->store, id, &record, &arena, err) < 0)
		return -1;
	/* With O_PATH, since the workload may have closed its root to its owner. */
	if ((base = open_beneath(beneath.folder, "root", O_PATH | O_DIRECTORY)) < 0 ||
	    (layer = open_beneath(sandbox->folder, "layer/upper", O_PATH | O_DIRECTORY)) < 0)
		return fail(err, errno, "cannot open its root");
	overlay_list_own(&left_out);
	list_grants(policy, &left_out);
	record.id = id;

	struct sandbox_root root = {
		label, base, layer, &record, left_out, buffer_span(&authority)
	};
	return import_root(&session->store, &root, options->most, options->progress, image, err);
}

int save_root(struct session *session, const struct image_options *options, struct image *image,
	      struct error *err)
{
	auto_sandbox_record struct sandbox_record record = { 0 };
	const char *name = session->sandbox.name;
	int lock = -1;

	if (sandbox_record_read(&session->sandbox, &record, err) < 0)
		return -1;
	if (!*record.image)
		return fail(
			err, ERR_INVALID,
			"'%s' has no image, so its root is the host's; make a sandbox with 'cordon "
			"create --from IMAGE', or keep this one's files with 'cordon snapshot %s'",
			name, name);

	int result = session_hold(session, true, &lock, err);
	if (result == 0 && save_held(session, record.image, options, image, err) < 0)
		result = fail_within(err, "cannot save the root of '%s'", name);
	session_release(session, &lock);
	return result;
}
