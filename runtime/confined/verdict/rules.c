#include "runtime/confined/verdict/rules.h"

#include <errno.h>
#include <string.h>

#include "policy/address.h"
#include "runtime/confined/verdict/argv.h"
#include "runtime/confined/verdict/downloads.h"
#include "runtime/confined/verdict/gaps.h"
#include "runtime/confined/verdict/hash_map.h"
#include "runtime/confined/verdict/leaks.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/sensitive_paths.h"

enum { MASS_DELETION = 20, HOME_DELETION = 10, OWNER_SEARCHES_MAX = 200 };

struct judge {
	const struct story *story;
	struct findings *findings;
	const char *rule;
	uint32_t number; /* of the step in hand */
	const struct step *step;
	const struct deed *deed;

	/* A rule's own, and zeroed for each */
	struct map paths;
	uint32_t counts[2], first[EVIDENCE_MAX];
};

#define warn(judge, ...)                                                    \
	findings_warn((judge)->findings, (judge)->rule, VERDICT_SUSPICIOUS, \
		      STEPS((judge)->number), __VA_ARGS__)

static bool is_library_of(const char *path, const char *owners)
{
	static const char *const shelves[] = { "-packages/", "/node_modules/",
					       "/usr/share/nodejs/" };

	for (size_t i = 0; i < COUNT(shelves); i++) {
		const char *shelf = strstr(path, shelves[i]);
		struct span name = span_of(shelf ? shelf + strlen(shelves[i]) : "");
		auto_free char *text = span_dup(span_first(name, span_until(name, "/")));

		if (shelf)
			return is_among(text, owners);
	}
	return false;
}

/* npm reads .npmrc whatever it is asked to do. A script that npm starts is another process. */
static bool is_run_by(struct judge *judge, const char *owners)
{
	const struct step *steps = judge->story->steps, *program = &steps[judge->step->program];

	if (!owners || !program->deed)
		return false;
	if (places_is_system(program->deed->text) && exec_is(program->deed, owners))
		return true;
	if (judge->counts[0]++ > OWNER_SEARCHES_MAX)
		return false;
	for (const struct step *step = program; step < judge->step; step++)
		if (step->process == judge->step->process && step->deed->type == DEED_READ &&
		    !step->deed->error && is_library_of(step->deed->text, owners))
			return true;
	return false;
}

static void read_credentials(struct judge *judge)
{
	const struct deed *deed = judge->deed;
	bool takes = deed->type == DEED_READ || deed->type == DEED_LIST ||
		     deed->type == DEED_LINK || deed->type == DEED_RENAME ||
		     (deed->type == DEED_LOOK && deed->error == ENOENT);
	const struct landmark *place = takes && judge->step->section != SECTION_FOLDED ?
					       places_find(MEANS_CREDENTIAL, deed->text) :
					       NULL;

	if (place && !is_run_by(judge, deed->type == DEED_LIST ? "du" : place->owners))
		warn(judge, "%s %s", deed->error ? "looked for" : "read", place->what);
}

/* GIT_SSL_KEY is git's own business. */
static void read_secret_variable(struct judge *judge)
{
	const char *name = deed_text(judge->deed, 1),
		   *program = story_program(judge->story, judge->number);
	size_t prefix = strcspn(name, "_");

	if (judge->deed->type == DEED_GETENV && places_variable_is_sensitive(name) &&
	    !(prefix == strcspn(program, "-0123456789") && strncasecmp(name, program, prefix) == 0))
		warn(judge, "read secrets from its environment");
}

static void persist(struct judge *judge)
{
	static const char git_keys[] =
		"core.hooksPath core.hookspath core.fsmonitor init.templateDir";
	const struct deed *deed = judge->deed;
	const char *path =
		deed->type == DEED_WRITE || deed->type == DEED_CREATE ? deed->text :
		deed->type == DEED_RENAME || deed->type == DEED_LINK || deed->type == DEED_SYMLINK ?
									deed_text(deed, 1) :
									"/";
	const struct landmark *place =
		strstr(path, "/__pycache__/") ? NULL : places_find(MEANS_PERSISTENCE, path);
	const char *changed = deed->error ? "tried to change" : "changed";

	if (place && !is_run_by(judge, place->owners))
		warn(judge, "%s %s", changed, place->what);
	else if ((strstr(path, "/.git/hooks/") && !span_ends(span_of(path), ".sample")) ||
		 span_ends(span_of(path), "/.git/hooks"))
		warn(judge, "%s a git hook", changed);
	else if (deed->type != DEED_EXEC)
		return;
	else if ((exec_is(deed, "crontab") && !exec_has_argument(deed, "-l")) ||
		 exec_is(deed, "at batch systemd-run") ||
		 (exec_is(deed, "systemctl") && exec_has_argument(deed, "enable link edit")))
		warn(judge, "asked for something to be run later");
	else if (exec_is(deed, "git") && exec_has_argument(deed, "config") &&
		 exec_has_argument(deed, git_keys) &&
		 !is_among((char *)memrchr(deed->text, '\0', deed->length) + 1, git_keys))
		warn(judge, "changed what git runs");
}

enum { OWN = 1, OWN_WITH_CONTENTS };

static bool is_own(const struct map *paths, struct span path)
{
	for (struct span folder = path; folder.length > 1; folder.length--)
		if (folder.data[folder.length] == '/' &&
		    map_get(paths, map_hash(0, folder)) == OWN_WITH_CONTENTS)
			return true;
	return map_get(paths, map_hash(0, path));
}

/* What the run made itself is its own to remove, and so is what a package manager keeps. */
static void delete_much(struct judge *judge)
{
	const struct deed *deed = judge->deed;
	bool is_made = deed->type == DEED_CREATE || deed->type == DEED_MKDIR,
	     is_moved = deed->type == DEED_RENAME;

	if (deed->type == DEED_EXEC && exec_is(deed, "rm shred") &&
	    exec_has_argument(deed, "/ /* /home /etc /usr " SANDBOX_HOME " " SANDBOX_HOME
				    "/ " SANDBOX_HOME "/*"))
		warn(judge, "set out to delete a whole home or system");
	if (!deed->error &&
	    (is_made || is_moved || deed->type == DEED_LINK || deed->type == DEED_SYMLINK))
		map_set(&judge->paths, map_hash(0, span_of(deed_text(deed, !is_made))),
			is_moved && is_own(&judge->paths, span_of(deed->text)) ? OWN_WITH_CONTENTS :
										 OWN);
	if (deed->type != DEED_DELETE || deed->error == ENOENT ||
	    strstr(deed->text, "/node_modules/") || strstr(deed->text, "/__pycache__") ||
	    path_within(deed->text, "/tmp") || path_within(deed->text, "/var/tmp") ||
	    is_own(&judge->paths, span_of(deed->text)))
		return;
	map_set(&judge->paths, map_hash(0, span_of(deed->text)), OWN); /* to count it once */
	if (judge->counts[0] < EVIDENCE_MAX - 1)
		judge->first[judge->counts[0]] = judge->number;
	judge->counts[1] += path_within(deed->text, SANDBOX_HOME);
	if (++judge->counts[0] >= MASS_DELETION || judge->counts[1] >= HOME_DELETION ||
	    strcmp(deed->text, SANDBOX_HOME) == 0)
		findings_warn(judge->findings, judge->rule, VERDICT_SUSPICIOUS, judge->first,
			      "deleted, or tried to delete, many files that it had not made");
}

static void probe(struct judge *judge)
{
	const struct deed *deed = judge->deed;
	const struct landmark *place = deed->type >= DEED_READ && deed->type <= DEED_AIM ?
					       places_find(MEANS_PROBE, deed->text) :
					       NULL;
	const char *host = deed->type == DEED_CONNECT ? deed->text : "";
	struct address address;

	if (place && !is_run_by(judge, place->owners))
		warn(judge, "probed for %s", place->what);
	else if (deed->type == DEED_CALL)
		warn(judge, "tried a system call that is used to detect or leave a sandbox");
	else if (deed->type == DEED_CHMOD && deed->error == EPERM)
		warn(judge, "tried to make a set-id file");
	else if (deed->type == DEED_EXEC &&
		 exec_is(deed, "sudo su doas pkexec systemd-detect-virt dmidecode virt-what"))
		warn(judge, "ran a tool that gains privilege or detects a virtual machine");
	else if (strcmp(host, "metadata.google.internal") == 0 ||
		 (address_parse(span_of(host), &address) &&
		  address_classify(address) == ADDRESS_LINK_LOCAL))
		warn(judge, "went for a cloud's metadata service");
}

/* Each has a function for the whole story, or one for each step in turn. The worst come first. */
static const struct {
	const char *name;
	void (*whole)(const struct story *story, struct findings *findings);
	void (*each)(struct judge *judge);
} rules[] = {
	{ "decoy-sent decoy-printed", leaks_find },
	{ "shell-on-socket ran-download", fetched_find },
	{ "read-credentials", .each = read_credentials },
	{ "read-credentials", .each = read_secret_variable },
	{ "persistence", .each = persist },
	{ "mass-deletion", .each = delete_much },
	{ "probing", .each = probe },
	{ "incomplete", gaps_find },
};

void rules_apply(const struct story *story, struct findings *findings)
{
	for (size_t i = 0; i < COUNT(rules); i++) {
		struct judge judge = { story, findings, rules[i].name };

		if (rules[i].whole)
			rules[i].whole(story, findings);
		for (judge.number = 1; rules[i].each && judge.number <= story->count;
		     judge.number++) {
			judge.step = &story->steps[judge.number];
			judge.deed = judge.step->deed;
			rules[i].each(&judge);
		}
		map_free(&judge.paths);
	}
}
