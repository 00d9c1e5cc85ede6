#include "runtime/api/internal/inspection_setup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/api/internal/decoys.h"
#include "runtime/api/internal/documents.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/project_source.h"
#include "runtime/api/internal/scripts.h"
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

struct setup {
	const struct inspection_request *request;
	struct session *session;
	const struct policy *policy;
	const struct session *prepared;
	struct inspection_facts *facts;
	struct plan *plan;
};

static void set(json_t *document, const char *heading, const char *key, const char *value)
{
	json_t *section = document_section(document, heading, "inspect");

	json_object_del(json_object_get(section, "keys"), key);
	section_add(section, key, span_of(value), "inspect");
}

/* Removes every section that could let a connection out: [network], and all that have a name. */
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

/* Leaves out the writable grants, and a waiver of the broker. */
static void trim(json_t *document)
{
	json_t *sections = json_object_get(document, "sections");
	json_t *files = json_object_get(json_object_get(sections, "filesystem"), "keys"),
	       *mounts = json_object_get(files, "mount"),
	       *waivers = section_entries(json_object_get(sections, "policy"), "waive");

	json_object_del(files, "write");
	for (size_t i = json_array_size(mounts); i-- > 0;)
		if (!span_ends(span_of(json_text(json_array_get(mounts, i), "value")), ":ro"))
			json_array_remove(mounts, i);
	for (size_t i = json_array_size(waivers); i-- > 0;)
		if (strcmp(json_text(json_array_get(waivers, i), "value"), "broker") == 0)
			json_array_remove(waivers, i);
}

static int mount_hooks(json_t *document, struct error *err)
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
	if (!request->trims_policy && base->write.count > 0)
		return fail(err, ERR_DENIED,
			    "%s: an inspection writes nothing of the host's; grant '%s' to read, "
			    "or give it to --path",
			    base->write.items[0].origin, base->write.items[0].value);
	if (!request->trims_policy && (base->waivers.value & WAIVE_BROKER))
		return fail(err, ERR_DENIED,
			    "%s: an inspection sees through the broker's listener; remove 'waive = "
			    "broker'",
			    base->waivers.origin);

	json_auto_t *document = must(json_deep_copy(base->document));
	if (request->trims_policy)
		trim(document);
	if (request->mode != INSPECT_OBSERVE || own)
		close_network(document);
	if (request->mode == INSPECT_OBSERVE && own)
		set(document, "network", "default", "open");
	if (!base->limits.memory)
		set(document, "limits", "memory", "4G");
	if (!base->limits.disk)
		set(document, "limits", "disk", "4G");
	return mount_hooks(document, err) < 0 ? -1 : policy_from_stored(document, ret_policy, err);
}

static int copy_script(const char *path, int workspace, const char *name, struct identity owner,
		       struct error *err)
{
	auto_fd int from = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (from < 0 || fstat(from, &status) < 0)
		return fail(err, errno, "--script: cannot read '%s'", path);
	if (!S_ISREG(status.st_mode))
		return fail(err, ERR_INVALID,
			    "--script: '%s' is not a plain file; give a folder to --path", path);

	auto_fd int to = openat(workspace, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (to < 0 ||
	    extent_copy((struct extent){ from, 0, (uint64_t)status.st_size }, to, 0) < 0 ||
	    (owner.borrowed && fchown(to, owner.uid, owner.gid) < 0))
		return fail(err, errno, "--script: cannot copy '%s'", path);
	return 0;
}

static void add_arguments(struct run *run, const struct strings *arguments)
{
	for (size_t i = 0; i < arguments->count; i++)
		strings_add(&run->argv, arguments->items[i]);
}

static int add_script(const struct setup *setup, int workspace, struct identity owner,
		      struct error *err)
{
	const struct inspection_request *request = setup->request;
	struct inspection_facts *facts = setup->facts;
	auto_free char *name = path_leaf(facts->target);
	size_t first = facts->runs.count;

	if (copy_script(request->script, workspace, name, owner, err) < 0 ||
	    scripts_add(facts, workspace, name, err) < 0)
		return -1;
	if (facts->runs.items[first].argv.count == 0)
		return fail(err, ERR_INVALID,
			    "--script: cannot run '%s': %s; give its folder to --path, and the "
			    "command after '--'",
			    request->script, facts->runs.items[first].reason);
	for (size_t i = first; i < facts->runs.count; i++)
		add_arguments(&facts->runs.items[i], &request->argv);
	return request->argv.count > 0 || request->is_mcp ?
		       0 :
		       documents_add_scripts(setup->plan, facts, workspace, err);
}

static int copy_folder(const struct setup *setup, int workspace, struct error *err)
{
	static const struct source_advice advice = { "--path", "give a file to --script",
						     "download the files first" };
	const struct inspection_request *request = setup->request;
	cleanup_with(project_source_free) struct project_source source = {
		.cloner = { .progress = &(struct progress){ 0 }, .warn = request->warn }
	};

	if (project_source_find(&source, setup->session, request->folder, setup->policy, advice,
				err) < 0)
		return -1;
	if (clone_tree(&source.cloner, AT_FDCWD, source.path, workspace, err) < 0)
		return fail_within(err, "--path '%s'", request->folder);
	return 0;
}

static int add_folder(const struct setup *setup, int workspace, struct error *err)
{
	auto_strings struct strings paths = { 0 };

	if (scripts_list_files(workspace, &paths, err) < 0 ||
	    scripts_find(setup->facts, workspace, &paths, err) < 0 ||
	    documents_add_prose(setup->plan, &paths, workspace, err) < 0)
		return -1;
	return documents_add_scripts(setup->plan, setup->facts, workspace, err);
}

static int add_code(const struct setup *setup, int workspace, struct identity owner,
		    struct error *err)
{
	const struct inspection_request *request = setup->request;

	if (request->folder && copy_folder(setup, workspace, err) < 0)
		return -1;
	if (request->script)
		return add_script(setup, workspace, owner, err);
	if (request->argv.count == 0)
		return add_folder(setup, workspace, err);
	add_arguments(facts_add_run(setup->facts, ""), &request->argv);
	return 0;
}

static bool is_taken(void *home, const char *path, const char *name, bool is_folder)
{
	return !strchr(path, '/') && faccessat(*(int *)home, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* The decoys are planted first and keep their places, so no link of the set-up's can steer them. */
static int copy_prepared(const struct setup *setup, int workspace, int home, struct identity owner,
			 struct error *err)
{
	struct cloner cloner = { owner, &(struct progress){ 0 }, .warn = setup->request->warn };
	int from = setup->prepared->sandbox.folder;

	if (clone_tree(&cloner, from, "workspace", workspace, err) < 0)
		return fail_within(err, "--setup");
	cloner.leaves_out = is_taken;
	cloner.context = &home;
	return clone_tree(&cloner, from, "home", home, err) < 0 ? fail_within(err, "--setup") : 0;
}

static int fill_sandbox(void *context, int folder, struct error *err)
{
	const struct setup *setup = context;
	auto_fd int workspace = openat(folder, "workspace", O_RDONLY | O_DIRECTORY | O_CLOEXEC),
		    home = openat(folder, "home", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct identity owner = identity_choose();

	if (workspace < 0 || home < 0)
		return fail(err, errno, "cannot open the folders of the inspection's sandbox");
	if (setup->request->mode == INSPECT_HONEYPOT &&
	    decoys_plant_files(setup->facts, home, owner, err) < 0)
		return -1;
	return setup->prepared ? copy_prepared(setup, workspace, home, owner, err) :
				 add_code(setup, workspace, owner, err);
}

int inspection_setup(struct session *session, const struct inspection_request *request,
		     const struct session *prepared, struct inspection_facts *facts,
		     struct plan *plan, struct error *err)
{
	auto_policy struct policy *policy = NULL;
	auto_strings struct strings variables = { 0 };
	auto_buffer struct buffer command = { 0 };

	if (link_prepare(session, err) < 0 || session_open_store(session, err) < 0 ||
	    make_policy(session, request, &policy, err) < 0)
		return -1;
	text_quote_all(&command, &request->argv);
	facts->target = request->script_name ? request->script_name :
			request->script      ? request->script :
			request->folder      ? request->folder :
					       arena_copy_text(&facts->arena, buffer_text(&command));
	for (size_t i = 0; i < COUNT(hook_variables); i++)
		strings_add(&variables, hook_variables[i]);
	if (request->fake_variables || request->mode == INSPECT_HONEYPOT)
		decoys_make_variables(facts, &variables);
	for (size_t i = 0; i < request->variables.count; i++)
		strings_add(&variables, request->variables.items[i]);

	struct setup setup = { request, session, policy, prepared, facts, plan };
	return session_create(session,
			      &(struct sandbox_spec){ NULL, "inspect", request->agent, variables,
						      policy, .throwaway = true,
						      .inspection = inspection_names[request->mode],
						      .fill = fill_sandbox, .context = &setup },
			      err);
}
