#include "runtime/api/internal/inspection_setup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/api/internal/decoys.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/scripts.h"
#include "runtime/api/projects.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/files/extent.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/sensitive_paths.h"

static const char *const hook_variables[] = {
	"LD_PRELOAD=" HOOKS_FOLDER "/getenv.so",
	"PYTHONPATH=" HOOKS_FOLDER,
	"NODE_OPTIONS=--require=" HOOKS_FOLDER "/node.cjs",
};

struct stage {
	const struct inspection_request *request;
	const struct store *store;
	const struct policy *policy;
	json_t *facts;
};

static void set(json_t *document, const char *heading, const char *key, const char *value)
{
	json_t *section = document_section(document, heading, "inspect");

	json_object_del(json_object_get(section, "keys"), key);
	section_add(section, key, span_of(value), "inspect");
}

/* Outside `observe` no section is left that could let egress dial. */
static void close_network(json_t *document)
{
	json_t *sections = json_object_get(document, "sections"), *section;
	const char *heading;
	void *next;

	json_object_foreach_safe(sections, next, heading,
				 section) if (strchr(heading, ' ') ||
					      strcmp(heading, "network") == 0)
		json_object_del(sections, heading);
	set(document, "network", "inference", "no");
}

static int show_hooks(json_t *document, struct error *err)
{
	auto_free char *helpers = NULL;

	if (helper_folder(&helpers, err) < 0)
		return -1;

	auto_free char *hooks = path_clean(helpers, "hooks");
	json_t *section = document_section(document, "filesystem", "inspect");
	section_add(section, "mount", span_of("/hooks:" HOOKS_FOLDER ":ro"), "inspect");

	json_t *mounts = section_entries(section, "mount");
	json_put_text(json_array_get(mounts, json_array_size(mounts) - 1), "resolved", hooks);
	return 0;
}

static int make_policy(struct session *session, const struct inspection_request *request,
		       struct policy **ret_policy, struct error *err)
{
	auto_policy struct policy *own = NULL;
	const struct policy *base = request->policy;

	if (!base &&
	    session_load_policy(session, (struct policy_choice){ "coder" }, &own, NULL, err) < 0)
		return -1;
	base = base ? base : own;
	if (base->write.count > 0)
		return fail(err, 0,
			    "%s: an inspection writes nothing of the host's; grant '%s' to read, "
			    "or give it to --path",
			    base->write.items[0].origin, base->write.items[0].value);
	if (base->waivers.value & WAIVE_BROKER)
		return fail(err, 0,
			    "%s: an inspection sees through the broker's listener; remove 'waive = "
			    "broker'",
			    base->waivers.origin);

	json_auto_t *document = must(json_deep_copy(base->document));
	if (request->mode != INSPECT_OBSERVE || own)
		close_network(document);
	if (request->mode == INSPECT_OBSERVE && own)
		set(document, "network", "default", "open");
	if (!base->limits.memory)
		set(document, "limits", "memory", "4G");
	if (!base->limits.disk)
		set(document, "limits", "disk", "4G");
	return show_hooks(document, err) < 0 ? -1 : policy_from_stored(document, ret_policy, err);
}

static int copy_script(const char *path, int workspace, const char *name, struct identity owner,
		       struct error *err)
{
	auto_fd int from = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (from < 0 || fstat(from, &status) < 0)
		return fail(err, errno, "--script: cannot read '%s'", path);
	if (!S_ISREG(status.st_mode))
		return fail(err, 0, "--script: '%s' is not a plain file; give a folder to --path",
			    path);

	auto_fd int to = openat(workspace, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (to < 0 ||
	    extent_copy((struct extent){ from, 0, (uint64_t)status.st_size }, to, 0) < 0 ||
	    (owner.borrowed && fchown(to, owner.uid, owner.gid) < 0))
		return fail(err, errno, "--script: cannot copy '%s'", path);
	return 0;
}

static int stage_script(const struct stage *stage, int workspace, struct identity owner,
			struct error *err)
{
	const struct inspection_request *request = stage->request;
	json_t *runs = json_object_get(stage->facts, "runs");
	auto_free char *name =
		path_leaf(request->script_name ? request->script_name : request->script);
	json_auto_t *arguments = json_from_strings(request->argv);

	if (copy_script(request->script, workspace, name, owner, err) < 0)
		return -1;
	scripts_add(runs, workspace, name);

	json_t *run = json_array_get(runs, 0);
	if (!json_object_get(run, "argv"))
		return fail(err, 0,
			    "--script: cannot run '%s': %s; give its folder to --path, and the "
			    "command after '--'",
			    request->script, json_text(run, "reason"));
	for (size_t i = 0; i < json_array_size(runs); i++)
		json_array_extend(json_object_get(json_array_get(runs, i), "argv"), arguments);
	return 0;
}

static int copy_folder(const struct stage *stage, int workspace, struct error *err)
{
	static const struct source_advice advice = { "--path", "give a file to --script",
						     "download the files first" };
	const struct inspection_request *request = stage->request;
	cleanup_with(project_source_free) struct project_source source = {
		.cloner = { .progress = &(struct progress){ 0 }, .warn = request->warn }
	};

	if (project_source_find(&source, stage->store, request->folder, stage->policy, advice,
				err) < 0)
		return -1;
	if (clone_tree(&source.cloner, AT_FDCWD, source.path, workspace, err) < 0)
		return fail_within(err, "--path '%s'", request->folder);
	return 0;
}

static int furnish(void *context, int folder, struct error *err)
{
	const struct stage *stage = context;
	const struct inspection_request *request = stage->request;
	auto_fd int workspace = openat(folder, "workspace", O_RDONLY | O_DIRECTORY | O_CLOEXEC),
		    home = openat(folder, "home", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	json_t *runs = json_object_get(stage->facts, "runs");
	struct identity owner = identity_choose();

	if (workspace < 0 || home < 0)
		return fail(err, errno, "cannot open the folders of the inspection's sandbox");
	fd_raise_limit();
	if ((request->mode == INSPECT_HONEYPOT &&
	     decoys_plant_files(json_object_get(stage->facts, "decoys"), home, owner, err) < 0) ||
	    (request->folder && copy_folder(stage, workspace, err) < 0))
		return -1;
	if (request->script)
		return stage_script(stage, workspace, owner, err);
	if (request->argv->count == 0)
		return scripts_find(runs, workspace, err);
	return json_array_append_new(runs,
				     json_pack("{s:o}", "argv", json_from_strings(request->argv)));
}

int stage_set(struct session *session, const struct inspection_request *request, json_t *facts,
	      struct error *err)
{
	auto_policy struct policy *policy = NULL;
	auto_strings struct strings variables = { 0 };
	auto_buffer struct buffer command = { 0 };

	if (link_prepare(session, err) < 0 || session_open_store(session, err) < 0 ||
	    make_policy(session, request, &policy, err) < 0)
		return -1;
	text_quote_all(&command, request->argv);
	json_put_text(facts, "target",
		      request->script_name ? request->script_name :
		      request->script      ? request->script :
		      request->folder      ? request->folder :
					     buffer_text(&command));
	for (size_t i = 0; i < COUNT(hook_variables); i++)
		strings_add(&variables, hook_variables[i]);
	if (request->fake_variables || request->mode == INSPECT_HONEYPOT)
		decoys_make_variables(json_object_get(facts, "decoys"), &variables);
	for (size_t i = 0; i < request->variables->count; i++)
		strings_add(&variables, request->variables->items[i]);

	struct stage stage = { request, &session->store, policy, facts };
	return session_create(session,
			      &(struct sandbox_spec){ NULL, "inspect", request->agent, variables,
						      policy, .throwaway = true,
						      .inspection = inspection_names[request->mode],
						      .furnish = furnish, .context = &stage },
			      err);
}
