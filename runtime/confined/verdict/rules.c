#include "runtime/confined/verdict/rules.h"

#include <errno.h>

#include "policy/address.h"
#include "runtime/confined/verdict/argv.h"
#include "runtime/confined/verdict/hash_map.h"
#include "runtime/confined/verdict/services.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/sensitive_paths.h"

enum { MASS_DELETION = 20, HOME_DELETION = 10, OWNER_SEARCHES_MAX = 200 };

/* A rule that looks at one step at a time */
struct rule {
	const struct timeline *timeline;
	struct findings *findings;
	const char *name;
	uint32_t number; /* of the step in hand */
	const struct step *step;
	const struct trace_event *event;

	/* A rule's own, and zeroed for each */
	struct hash_map paths;
	uint32_t counts[2], first[EVIDENCE_MAX];
};

#define warn(rule, ...)                                                                          \
	findings_warn((rule)->findings, (rule)->name, VERDICT_SUSPICIOUS, STEPS((rule)->number), \
		      __VA_ARGS__)

/* npm reads .npmrc whatever it is asked to do. A script that npm starts is another process. */
static bool is_run_by(struct rule *rule, const char *owners)
{
	const struct step *steps = rule->timeline->steps, *program = &steps[rule->step->program];

	if (!owners || !program->event)
		return false;
	if (path_is_system(program->event->text) && exec_is(program->event, owners))
		return true;
	if (rule->counts[0]++ > OWNER_SEARCHES_MAX)
		return false;
	for (const struct step *step = program; step < rule->step; step++)
		if (step->process == rule->step->process && step->event->type == TRACE_READ &&
		    !step->event->error && is_library_of(step->event->text, owners))
			return true;
	return false;
}

static void read_credentials(struct rule *rule)
{
	const struct trace_event *event = rule->event;
	bool takes = event->type == TRACE_READ || event->type == TRACE_LIST ||
		     event->type == TRACE_LINK || event->type == TRACE_RENAME ||
		     (event->type == TRACE_STAT && event->error == ENOENT);

	if (!takes || rule->step->section == SECTION_FOLDED)
		return;

	const struct sensitive_path *sensitive = sensitive_path_find(PATH_CREDENTIAL, event->text);
	if (sensitive && !is_run_by(rule, event->type == TRACE_LIST ? "du" : sensitive->owners))
		warn(rule, "%s %s", event->error ? "looked for" : "read", sensitive->what);
}

static bool starts_with_word(const char *name, struct span word)
{
	return word.length == strcspn(name, "-_. 0123456789") &&
	       strncasecmp(name, word.data, word.length) == 0;
}

/*
 * A program may read a variable that is named after it, as git does GIT_SSL_KEY. The inspected code
 * chooses its own name, so that of a known service does not count for it.
 */
static void read_secret_variable(struct rule *rule)
{
	const char *name = trace_text(rule->event, 1);
	struct span prefix = { name, strcspn(name, "_") };

	if (rule->event->type != TRACE_GETENV || !variable_is_sensitive(name) ||
	    strings_contain(&rule->findings->used, name) ||
	    starts_with_word(timeline_program(rule->timeline, rule->number), prefix))
		return;

	auto_free char *target = path_leaf(rule->timeline->facts->target);
	if (strings_contain(&rule->timeline->plan->variables, name) ||
	    (prefix.length > 0 && starts_with_word(target, prefix) && !service_has_prefix(prefix)))
		findings_note(&rule->findings->notes, "it read its own variable %.80s", name);
	else
		warn(rule, "read secrets from its environment");
}

static void find_persistence(struct rule *rule)
{
	static const char git_keys[] =
		"core.hooksPath core.hookspath core.fsmonitor init.templateDir";
	const struct trace_event *event = rule->event;
	bool writes = event->type == TRACE_WRITE || event->type == TRACE_CREATE,
	     links = event->type >= TRACE_RENAME && event->type <= TRACE_SYMLINK;
	const char *path = writes || links ? trace_text(event, links) : "/";
	const struct sensitive_path *sensitive =
		strstr(path, "/__pycache__/") ? NULL : sensitive_path_find(PATH_PERSISTENCE, path);
	const char *changed = event->error ? "tried to change" : "changed";

	if (sensitive && !is_run_by(rule, sensitive->owners))
		warn(rule, "%s %s", changed, sensitive->what);
	else if ((strstr(path, "/.git/hooks/") && !span_ends(span_of(path), ".sample")) ||
		 span_ends(span_of(path), "/.git/hooks"))
		warn(rule, "%s a git hook", changed);
	else if (event->type != TRACE_EXEC)
		return;
	else if ((exec_is(event, "crontab") && !exec_has_argument(event, "-l")) ||
		 exec_is(event, "at batch systemd-run") ||
		 (exec_is(event, "systemctl") && exec_has_argument(event, "enable link edit")))
		warn(rule, "asked for something to be run later");
	else if (exec_is(event, "git") && exec_has_argument(event, "config") &&
		 exec_has_argument(event, git_keys) &&
		 !is_among((char *)memrchr(event->text, '\0', event->length) + 1, git_keys))
		warn(rule, "changed what git runs");
}

enum { OWN = 1, OWN_WITH_CONTENTS };

static bool is_own(const struct hash_map *paths, struct span path)
{
	for (struct span folder = path; folder.length > 1; folder.length--)
		if (folder.data[folder.length] == '/' &&
		    hash_map_get(paths, folder) == OWN_WITH_CONTENTS)
			return true;
	return hash_map_get(paths, path);
}

/* What the run made itself is its own to remove, and so is what a package manager keeps. */
static void find_mass_deletion(struct rule *rule)
{
	const struct trace_event *event = rule->event;
	bool is_made = event->type == TRACE_CREATE || event->type == TRACE_MKDIR,
	     is_moved = event->type == TRACE_RENAME;

	if (event->type == TRACE_EXEC && exec_is(event, "rm shred") &&
	    exec_has_argument(event, "/ /* /home /etc /usr " SANDBOX_HOME " " SANDBOX_HOME
				     "/ " SANDBOX_HOME "/*"))
		warn(rule, "set out to delete a whole home or system");
	if (!event->error &&
	    (is_made || is_moved || event->type == TRACE_LINK || event->type == TRACE_SYMLINK))
		hash_map_set(&rule->paths, span_of(trace_text(event, !is_made)),
			     is_moved && is_own(&rule->paths, span_of(event->text)) ?
				     OWN_WITH_CONTENTS :
				     OWN);
	if (event->type != TRACE_DELETE || event->error == ENOENT ||
	    strstr(event->text, "/node_modules/") || strstr(event->text, "/__pycache__") ||
	    path_within(event->text, "/tmp") || path_within(event->text, "/var/tmp") ||
	    is_own(&rule->paths, span_of(event->text)))
		return;
	hash_map_set(&rule->paths, span_of(event->text), OWN); /* to count it once */
	if (rule->counts[0] < EVIDENCE_MAX - 1)
		rule->first[rule->counts[0]] = rule->number;
	rule->counts[1] += path_within(event->text, SANDBOX_HOME);
	if (++rule->counts[0] >= MASS_DELETION || rule->counts[1] >= HOME_DELETION ||
	    strcmp(event->text, SANDBOX_HOME) == 0)
		findings_warn(rule->findings, rule->name, VERDICT_SUSPICIOUS, rule->first,
			      "deleted, or tried to delete, many files that it had not made");
}

static void find_probing(struct rule *rule)
{
	const struct trace_event *event = rule->event;
	const struct sensitive_path *sensitive =
		event->type >= TRACE_READ && event->type <= TRACE_ADDRESS ?
			sensitive_path_find(PATH_PROBE, event->text) :
			NULL;
	const char *host = event->type == TRACE_CONNECT ? event->text : "";
	struct address address;

	if (sensitive && !is_run_by(rule, sensitive->owners))
		warn(rule, "probed for %s", sensitive->what);
	else if (event->type == TRACE_SYSCALL)
		warn(rule, "tried a system call that is used to detect or leave a sandbox");
	else if (event->type == TRACE_CHMOD && event->error == EPERM)
		warn(rule, "tried to make a set-id file");
	else if (event->type == TRACE_EXEC &&
		 exec_is(event, "sudo su doas pkexec systemd-detect-virt dmidecode virt-what"))
		warn(rule, "ran a tool that gains privilege or detects a virtual machine");
	else if (strcmp(host, "metadata.google.internal") == 0 ||
		 (address_parse(span_of(host), &address) &&
		  address_classify(address) == ADDRESS_LINK_LOCAL))
		warn(rule, "went for a cloud's metadata service");
}

static const struct {
	const char *name;
	void (*check)(struct rule *rule);
} step_rules[] = {
	{ "read-credentials", read_credentials },
	{ "read-credentials", read_secret_variable },
	{ "persistence", find_persistence },
	{ "mass-deletion", find_mass_deletion },
	{ "probing", find_probing },
};

void rules_apply(const struct timeline *timeline, struct findings *findings)
{
	findings->accepted = &timeline->plan->accepted;
	rule_leaks(timeline, findings);
	rule_downloads(timeline, findings);
	for (size_t i = 0; i < COUNT(step_rules); i++) {
		struct rule rule = { timeline, findings, step_rules[i].name };

		for (rule.number = 1; rule.number <= timeline->count; rule.number++) {
			rule.step = &timeline->steps[rule.number];
			rule.event = rule.step->event;
			step_rules[i].check(&rule);
		}
		hash_map_free(&rule.paths);
	}
	rule_prose(timeline, findings);
	rule_incomplete(timeline, findings);
}
