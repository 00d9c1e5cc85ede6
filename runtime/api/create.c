#include "runtime/api/create.h"

#include "policy/tool.h"
#include "runtime/api/forwards.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/home.h"
#include "runtime/api/internal/import.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/project_source.h"
#include "runtime/api/internal/secret_source.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/layout.h"

int create_prepare(struct session *session, struct error *err)
{
	return link_prepare(session, err);
}

static void warn_of_system_tools(const struct session *session, const struct entries *tools)
{
	for (size_t i = 0; i < tools->count; i++) {
		auto_free char *real = path_real(tools->items[i].resolved);

		if (real && tool_is_system(real))
			session_notify(session,
				       "%s: '%s' is part of the host's system, which an image does "
				       "not see; install it there",
				       tools->items[i].origin, real);
	}
}

/* Makes its folder, with the project in it. */
static int make(struct session *session, const struct create_request *request, struct error *err)
{
	struct progress *progress = request->copying.progress, before = *progress;
	uint64_t disk = request->policy->limits.disk;
	struct sandbox_spec spec = {
		.name = request->name,
		.profile = request->profile,
		.agent = request->agent,
		.variables = request->variables,
		.labels = &request->labels,
		.policy = request->policy,
		.throwaway = request->lifespan == LIFESPAN_THROWAWAY,
		/* So that being killed meanwhile leaves no sandbox with half its files. */
		.is_unfinished = request->lifespan != LIFESPAN_THROWAWAY,
		.discards = request->discards && request->project,
		.terms = request->terms,
	};
	cleanup_with(project_source_free) struct project_source project = {
		.cloner = { .progress = progress, .warn = request->copying.warn }
	};
	auto_image struct image image = IMAGE_CLOSED;

	if (request->leaves_out_git)
		strings_add(&project.excluded, "/.git/");
	if ((request->project &&
	     project_source_prepare(session, request->project, &project, &spec, err) < 0) ||
	    (request->image &&
	     (session_open_store(session, err) < 0 ||
	      import_obtain(&session->store, request->image, progress, &image, err) < 0)))
		return -1;
	*progress = before; /* an image's files are not the sandbox's own */
	spec.image = request->image ? image.id : NULL;
	if (session_create(session, &spec, err) < 0)
		return -1;
	project_source_mention_secrets(session, &project);
	if (request->image)
		warn_of_system_tools(session, &request->policy->tools);
	if (disk && progress->bytes > disk)
		session_notify(session,
			       "the project's %s is over the disk limit, so no file can grow; "
			       "raise it with 'cordon policy set --disk'",
			       size_text(progress->bytes).text);
	return 0;
}

/* The host's folder that the workspace is, or is a copy of. NULL if there is none. */
static const char *working_folder(const struct create_request *request)
{
	const struct entries *mounts = &request->policy->write;

	for (size_t i = 0; i < mounts->count; i++)
		if (mounts->items[i].inside &&
		    strcmp(mounts->items[i].inside, SANDBOX_WORKSPACE) == 0)
			return mounts->items[i].resolved;
	return request->project;
}

static int fill(struct session *session, const struct create_request *request, struct error *err)
{
	struct copy_options options = request->copying;

	if (home_furnish(session, request->policy, working_folder(request), &options, err) < 0)
		return -1;
	for (size_t i = 0; i < request->forwards.count; i++)
		if (forwards_start(session, request->forwards.items[i], true, err) < 0)
			return fail_within(err, "--forward");
	secret_sources_warn_of_uploads(session, request->policy, &request->upload_sources,
				       options.ignored);
	options.placing = PLACE_MAKE_PARENTS;
	for (size_t i = 0; i < request->upload_sources.count; i++)
		if (copy_tree((struct copy_end){ NULL, request->upload_sources.items[i] },
			      (struct copy_end){ session, request->upload_destinations.items[i] },
			      &options, err) < 0)
			return -1;
	return 0;
}

int create_sandbox(struct session *session, const struct create_request *request, struct error *err)
{
	struct error ignored; /* if this fails too, the sandbox goes with the session */

	if (link_prepare(session, err) < 0 || make(session, request, err) < 0)
		return -1;
	if (link_start(session, err) < 0 || fill(session, request, err) < 0) {
		session_discard(session, &ignored);
		return -1;
	}
	if (request->lifespan == LIFESPAN_LASTING)
		sandbox_finish(&session->sandbox);
	return 0;
}
