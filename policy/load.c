#include "policy/load.h"

#include <string.h>
#include <unistd.h>

#include "policy/lookup.h"
#include "policy/openshell/import.h"
#include "policy/profile.h"
#include "runtime/lib/base/path.h"

struct loader {
	struct strings chain; /* the real paths, or built-in names, of the files read so far */
	json_t *layers;       /* their documents, the outermost first */
	struct strings *problems, *notes;
};

/* What a file extends. */
struct parent {
	char *profile, *file;
	const char *origin; /* NULL for the outermost */
	bool builtin_only;
};

static void parent_free(struct parent *parent)
{
	free(parent->profile);
	free(parent->file);
	*parent = (struct parent){ 0 };
}

static int enter_chain(struct loader *loader, const char *name, const char *path, struct error *err)
{
	auto_free char *real = path ? realpath(path, NULL) : NULL;

	if (strings_contain(&loader->chain, real ? real : name))
		return fail(err, ERR_INVALID, "extending '%s' makes a circle; remove one 'extends'",
			    name);
	if (loader->chain.count == EXTENDS_DEPTH_MAX)
		return fail(err, ERR_LIMIT,
			    "extending '%s' makes a chain of over %d files; shorten it", name,
			    EXTENDS_DEPTH_MAX);
	strings_add(&loader->chain, real ? real : name);
	return 0;
}

static int find_parent(const struct policy_source *source, json_t *document, const char *own_name,
		       struct parent *parent, struct error *err)
{
	json_t *section = document_find(document, "policy");
	json_t *entry = json_array_get(section_entries(section, "extends"), 0);
	const char *name = json_text(entry, "value");

	if (!entry)
		return 0;
	parent->origin = json_text(entry, "origin");
	if (profile_is_file_name(name))
		return reader_expand_path(source, name, &parent->file, err);
	parent->profile = xstrdup(name);
	/* The user's coder.ini builds on the built-in one, and a built-in one on no file. */
	parent->builtin_only = own_name && strcmp(own_name, name) == 0;
	return 0;
}

/* Reads the file that *next names, and replaces *next with what that file extends. */
static int read_layer(struct loader *loader, struct parent *next, struct error *err)
{
	auto_profile struct profile profile = { 0 };

	if ((next->file ? profile_read(next->file, &profile, err) :
			  profile_find(next->profile, next->builtin_only, &profile, err)) < 0)
		return -1;

	auto_free char *name =
		profile.path ? xstrdup(profile.path) : xformat("%s.ini", next->profile);
	if (enter_chain(loader, name, profile.path, err) < 0)
		return -1;

	auto_free char *here = profile.path ? getcwd(NULL, 0) : NULL;
	auto_free char *whole = path_clean(here ? here : "/", name), *folder = path_parent(whole);
	auto_free char *own_name = take_pointer(&next->profile);
	struct policy_source source = { name, folder, path_home(), buffer_span(&profile.bytes) };
	json_t *document = import_is_yaml(&source) ?
				   import_read(&source, loader->notes, loader->problems) :
				   reader_read(&source, loader->problems);

	json_array_append_new(loader->layers, document);
	parent_free(next);

	int result = find_parent(&source, document, own_name, next, err);
	next->builtin_only |= !profile.path;
	return result;
}

/* A section of the policy's own takes the place of a rule set's with the same name. */
static void add_rule_sets(json_t *document, struct strings *problems)
{
	json_t *sections = document_sections(document), *entry;
	json_t *network = json_object_get(sections, "network");
	struct error err;
	size_t index;

	json_array_foreach(section_entries(network, "use"), index, entry) {
		auto_free char *name = xformat("rules/%s.ini", json_text(entry, "value"));
		const char *text = profile_rule_set(json_text(entry, "value"), &err);

		if (!text) {
			problem_add(problems, json_text(entry, "origin"), &err);
			continue;
		}

		json_auto_t *set = reader_read(
			&(struct policy_source){ name, "/", NULL, span_of(text) }, problems);
		json_object_update_missing(sections, document_sections(set));
	}
	section_clear(network, "use");
}

static void add_settings(json_t *document, const struct policy_choice *choice,
			 struct strings *problems)
{
	auto_free char *here = getcwd(NULL, 0);
	struct policy_source source = { "", here ? here : "/", path_home() };
	json_auto_t *layer =
		reader_read_settings(&source, choice->settings, choice->setting_count, problems);

	document_merge(document, layer);
}

static void note_hidden_grants(struct policy *policy, const struct entries *grants)
{
	for (size_t i = 0; i < grants->count; i++) {
		const struct entry *grant = &grants->items[i],
				   *hidden = entries_covering(&policy->hide, grant->resolved);

		if (hidden)
			strings_adopt(
				&policy->notes,
				xformat("%s: the sandbox sees nothing of '%s', since %s hides '%s'",
					grant->origin, grant->resolved, hidden->origin,
					hidden->value));
	}
}

struct policy *policy_load(const struct policy_choice *choice, struct strings *problems)
{
	json_auto_t *layers = must(json_array()), *document = document_new();
	auto_strings struct strings notes = { 0 };
	struct loader loader = { .layers = layers, .problems = problems, .notes = &notes };
	cleanup_with(parent_free) struct parent next = { 0 };
	struct error err;

	if (choice->file)
		next.file = xstrdup(choice->file);
	else if (choice->profile)
		next.profile = xstrdup(choice->profile);
	while (next.file || next.profile) {
		if (read_layer(&loader, &next, &err) == 0)
			continue;
		if (next.origin)
			problem_add(problems, next.origin, &err);
		else
			strings_add(problems, err.text);
		break;
	}
	strings_free(&loader.chain);
	for (size_t i = json_array_size(layers); i-- > 0;)
		document_merge(document, json_array_get(layers, i));
	if (choice->setting_count > 0)
		add_settings(document, choice, problems);
	add_rule_sets(document, problems);
	lookup_resolve(document, choice->state_folder, problems);

	struct policy *policy = policy_compile(document, problems);
	for (size_t i = 0; policy && i < notes.count; i++)
		strings_add(&policy->notes, notes.items[i]);
	if (policy) {
		note_hidden_grants(policy, &policy->read);
		note_hidden_grants(policy, &policy->write);
	}
	problems_sort(problems);
	return policy;
}
