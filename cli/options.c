#include "cli/options.h"

#include <string.h>

#include "runtime/lib/base/span.h"
#include "runtime/lib/base/text.h"

/* clang-format off */
const struct option_row option_rows[OPTION_COUNT] = {
	[OPTION_NAME] = { "name", 'n', "NAME", "the sandbox; the same as giving NAME bare" },
	[OPTION_PROFILE] = { "profile", 0, "PROFILE", "a profile from 'cordon policy list' (default: coder)",
			     .alias = "template" },
	[OPTION_POLICY] = { "policy", 0, "FILE", "a policy file, INI or OpenShell's YAML; - for standard input" },
	[OPTION_ENV] = { "env", 'e', "K=V", "set a variable", .repeats = true },
	[OPTION_UPLOAD] = { "upload", 0, "SRC[:DEST]", "copy files in first (default DEST: /workspace)",
			    .repeats = true },
	[OPTION_AGENT] = { "agent", 0, "LABEL", "who the sandbox is for", .may_be_empty = true },
	[OPTION_PROJECT] = { "project", 0, "DIR", "work on a copy of DIR as /workspace; see diff and apply" },
	[OPTION_MOUNT] = { "mount", 0, "DIR[:DEST][:ro]", "share a live host folder (default DEST: /workspace/its name)",
			   .repeats = true },
	[OPTION_FROM] = { "from", 0, "IMAGE", "use an image's root in place of the host's programs" },
	[OPTION_GPU] = { "gpu", 0, NULL, "grant the host's NVIDIA or DRI devices" },
	[OPTION_MEMORY] = { "memory", 0, "SIZE", "the most memory, such as 4G" },
	[OPTION_CPU] = { "cpu", 0, "N", "the most processors", .alias = "cpus" },
	[OPTION_DISK] = { "disk", 0, "SIZE", "the most space for the sandbox's own files" },
	[OPTION_LIFETIME] = { "lifetime", 0, "D", "how long it stays awake after its last command" },
	[OPTION_LIFETIME_AS_TIMEOUT] = { "timeout", 0, "D", "the same as --lifetime" },
	[OPTION_ON_TIMEOUT] = { "on-timeout", 0, "ACTION", "what happens then: pause (the default) or delete" },
	[OPTION_RESET] = { "reset", 0, NULL, "forget what such options have set before" },
	[OPTION_TIMEOUT] = { "timeout", 0, "D", "end the command and all that it started after D; 0 for never" },
	[OPTION_WORKDIR] = { "workdir", 'w', "DIR", "where the command starts (default: /workspace)" },
	[OPTION_TTY] = { "tty", 't', NULL, "give the command a terminal (default: if you are at one)" },
	[OPTION_NO_TTY] = { "no-tty", 'T', NULL, "give it pipes" },
	[OPTION_RAW] = { "raw", 0, NULL, "let clipboard and device-control sequences reach your terminal" },
	[OPTION_DETACH_KEY] = { "detach-key", 0, "KEY", "the key that detaches, such as ctrl-q, or none (default: ctrl-\\)" },
	[OPTION_TOOL] = { "tool", 0, "PROGRAM", "grant a program on your PATH, with what it needs to run", .repeats = true },
	[OPTION_USER] = { "user", 0, "USER", "sandbox; user, as E2B calls it; or in an image root, the default there" },
	[OPTION_NEW] = { "new", 0, NULL, "make a sandbox even if this folder has one" },
	[OPTION_LIVE] = { "live", 0, NULL, "mount the folder, so that changes reach it at once" },
	[OPTION_LOGIN] = { "login", 0, NULL, "start without a key, to log in from inside" },
	[OPTION_EDITOR] = { "editor", 0, "PROGRAM", "open the workspace in this editor, such as code, over ssh" },
	[OPTION_STDIN] = { "stdin", 0, NULL, "take the contents from standard input" },
	[OPTION_ALL] = { "all", 0, NULL, "every sandbox" },
	[OPTION_LINES] = { "lines", 0, "COUNT", "only the last COUNT records; also -n COUNT" },
	[OPTION_TAIL] = { "tail", 'f', NULL, "go on printing records as they come", .alias = "follow" },
	[OPTION_SINCE] = { "since", 0, "D", "only records of the last D, such as 10m" },
	[OPTION_DENIED] = { "denied", 0, NULL, "only what was denied, or would be but for audit" },
	[OPTION_BINARY] = { "binary", 0, "PATH", "the program that makes the request", .repeats = true },
	[OPTION_ACCESS] = { "access", 0, "A", "read-only (the default), read-write or full" },
	[OPTION_ADDRESS] = { "address", 0, "IP", "dial exactly this address, private or not" },
	[OPTION_PROTOCOL] = { "protocol", 0, "P", "http (the default), or tcp to pass bytes unread" },
	[OPTION_WEBSOCKET] = { "websocket", 0, NULL, "allow upgrades to WebSocket too" },
	[OPTION_METHOD] = { "method", 0, "M", "only these methods, such as GET,POST; with --path alone, GET", .repeats = true },
	[OPTION_RULE_PATH] = { "path", 0, "GLOB", "only this path, such as '/api/**'", .repeats = true },
	[OPTION_PRIVATE] = { "private", 0, "RANGE", "a range that is not public, which the name may resolve to", .repeats = true },
	[OPTION_USE] = { "use", 0, "SET", "a ready rule set, such as npm or pypi", .repeats = true },
	[OPTION_REVISION] = { "rev", 0, "N", "an earlier revision, from 'cordon policy list NAME'" },
	[OPTION_ALWAYS] = { "always", 0, NULL, "also add a rule for that method and path, or that raw port" },
	[OPTION_DETACH] = { "detach", 'd', NULL, "return at once, and leave it running" },
	[OPTION_PROVIDER] = { "provider", 0, "NAME", "a stored secret, from 'cordon provider list'", .repeats = true },
	[OPTION_MODEL] = { "model", 0, "MODEL", "the model that every request gets" },
	[OPTION_TYPE] = { "type", 0, "TYPE", "anthropic, claude-oauth, openai, gemini, nvidia, github, gitlab, npm or generic" },
	[OPTION_FROM_EXISTING] = { "from-existing", 0, NULL, "take the value from the type's usual variable" },
	[OPTION_CREDENTIAL] = { "credential", 0, "KEY[=V]", "take it from the variable KEY, or as given" },
	[OPTION_HOST] = { "host", 0, "HOST", "where the value may be sent, in place of the type's hosts", .repeats = true },
	[OPTION_HEADER] = { "header", 0, "NAME", "a header to put it into, beside Authorization", .repeats = true },
	[OPTION_URL] = { "url", 0, "URL", "the base URL of a compatible model API", .alias = "base-url" },
	[OPTION_IMAGE_NAME] = { "name", 'n', "NAME", "a name for the image, taken from any other that has it" },
	[OPTION_MAX_SIZE] = { "max-size", 0, "SIZE", "the most that the image may unpack to (default: 32G)" },
	[OPTION_ALL_IMAGES] = { "all", 0, NULL, "every image" },
	[OPTION_PATCH] = { "patch", 'p', NULL, "print a patch that 'git apply' takes" },
	[OPTION_IGNORED] = { "ignored", 0, NULL, "also the untracked files that .gitignore names" },
	[OPTION_FORCE] = { "force", 0, NULL, "also replace files that both sides have changed" },
	[OPTION_UNDO] = { "undo", 0, NULL, "take back the last apply" },
	[OPTION_DISCARD] = { "discard", 0, NULL, "do not save a project's unapplied changes and unfetched commits" },
	[OPTION_NO_KEEP] = { "no-keep", 0, NULL, "delete the sandbox when the command ends, as run does" },
	[OPTION_FORWARD] = { "forward", 0, "[ADDR:][HOSTPORT:]PORT", "forward this port until the sandbox stops", .repeats = true },
	[OPTION_LABEL] = { "label", 0, "K=V", "a label, which get and list --json show", .repeats = true },
	[OPTION_NO_GIT_IGNORE] = { "no-git-ignore", 0, NULL, "also upload what .gitignore names" },
	[OPTION_LIMIT] = { "limit", 0, "COUNT", "list at most COUNT" },
	[OPTION_OFFSET] = { "offset", 0, "COUNT", "leave out the first COUNT" },
	[OPTION_IDS] = { "ids", 0, NULL, "the same as --names: a sandbox's name is its id" },
	[OPTION_NAMES] = { "names", 0, NULL, "print only the names, one a line" },
	[OPTION_POLICY_ONLY] = { "policy-only", 0, NULL, "print only its policy, as 'policy get' does" },
	[OPTION_FULL] = { "full", 0, NULL, "changes nothing: the whole policy is always printed" },
	[OPTION_WAIT] = { "wait", 0, NULL, "changes nothing: the rules are in force when the command returns" },
	[OPTION_WAIT_TIMEOUT] = { "timeout", 0, "D", "changes nothing: there is no later loading to wait for" },
	[OPTION_ADD_ENDPOINT] = { "add-endpoint", 0, "ENDPOINT", "HOST:PORT[:ACCESS[:PROTOCOL[:ENFORCEMENT]]] to allow", .repeats = true },
	[OPTION_REMOVE_ENDPOINT] = { "remove-endpoint", 0, "ENDPOINT", "HOST:PORT to revoke", .repeats = true },
	[OPTION_ADD_ALLOW] = { "add-allow", 0, "RULE", "HOST:PORT:METHOD:PATH to allow on an inspected endpoint", .repeats = true },
	[OPTION_ADD_DENY] = { "add-deny", 0, "RULE", "HOST:PORT:METHOD:PATH to deny there", .repeats = true },
	[OPTION_RULE_NAME] = { "rule-name", 0, "NAME", "the name of the section that the one --add-endpoint makes" },
	[OPTION_REMOVE_RULE] = { "remove-rule", 0, "NAME", "the name of an [egress] section to remove", .repeats = true },
	[OPTION_SELECTOR] = { "selector", 0, "K=V[,K=V]", "only the sandboxes with all these labels" },
	[OPTION_SOURCE] = { "source", 0, "WHAT", "sandbox (its traffic), gateway (all else) or all", .repeats = true },
	[OPTION_AUTO_PROVIDERS] = { "auto-providers", 0, NULL, "make a missing --provider that is named after a type, from its usual variable" },
	[OPTION_NO_AUTO_PROVIDERS] = { "no-auto-providers", 0, NULL, "make none, which is the default" },
	[OPTION_NO_VERIFY] = { "no-verify", 0, NULL, "changes nothing: the backend is first called by a sandbox" },
	[OPTION_DRY_RUN] = { "dry-run", 0, NULL, "print the policy that would result, and change nothing" },
	[OPTION_FOLLOW] = { "follow", 'f', NULL, "go on printing until the job ends", .alias = "tail" },
	[OPTION_PATIENCE] = { "timeout", 0, "D", "give up with 124 after D, and leave the job running" },
	[OPTION_SIGNAL] = { "signal", 's', "SIGNAL", "a name or a number (default: TERM)" },
	[OPTION_BY] = { "by", 0, "WHAT", "sandbox (the default) or agent" },
	[OPTION_OF_AGENT] = { "agent", 0, "LABEL", "only the sandboxes of this agent" },
	[OPTION_PATH] = { "path", 0, "DIR", "a folder, such as a skill; each of its scripts is run" },
	[OPTION_SCRIPT] = { "script", 0, "FILE", "one script or program" },
	[OPTION_MODE] = { "mode", 0, "MODE", "observe (the default), restricted or honeypot" },
	[OPTION_FAKE_ENV] = { "fake-env", 0, NULL, "plant decoy variables, as a honeypot does" },
	[OPTION_SETUP] = { "setup", 0, "CMD", "install dependencies first: with the network, and without decoys" },
	[OPTION_MCP] = { "mcp", 0, NULL, "it is an MCP server: initialise it, and call each tool" },
	[OPTION_ACCEPT] = { "accept", 0, "RULE", "record this rule's warnings as reviewed, and let them pass",
			    .repeats = true },
	[OPTION_MONITOR_NETWORK] = { "monitor-network", 0, NULL, "add what was sent to the summary" },
	[OPTION_WATCH_TIMEOUT] = { "timeout", 0, "D", "how long each script and its children are watched (default: 60s)" },
	[OPTION_FORMAT] = { "format", 0, "FORMAT", "text, json, or ocsf for a SIEM" },
	[OPTION_AUDIT_FILE] = { "file", 0, "FILE", "read a file that [audit] has written" },
	[OPTION_ALLOWED] = { "allowed", 0, NULL, "leave out what was denied" },
	[OPTION_HTML] = { "html", 0, "FILE", "write a page that stands alone" },
	[OPTION_ACTION_TIMEOUT] = { "timeout", 0, "D", "give up after D (default: 30s)" },
	[OPTION_OFFERED_PROFILE] = { "profile", 0, "PROFILE", "offer this profile", .repeats = true },
	[OPTION_OFFERED_POLICY] = { "policy", 0, "FILE", "offer this policy, by the file's name; the first is the default", .repeats = true },
	[OPTION_OFFERED_IMAGE] = { "image", 0, "IMAGE", "offer this image, under the policy of that name or 'base'", .repeats = true },
	[OPTION_LISTEN] = { "listen", 0, "ADDRESS:PORT", "where to listen; by default 127.0.0.1:3000" },
	[OPTION_TLS_CERT] = { "tls-cert", 0, "FILE", "the certificate chain, as PEM" },
	[OPTION_TLS_KEY] = { "tls-key", 0, "FILE", "its private key" },
	[OPTION_BEHIND_PROXY] = { "behind-proxy", 0, NULL, "a proxy ends TLS, so listen beyond loopback without it" },
	[OPTION_DOMAIN] = { "domain", 0, "DOMAIN", "under which PORT-ID.DOMAIN leads here" },
	[OPTION_PUBLIC_PORTS] = { "public-ports", 0, NULL, "a sandbox's own ports need no token, unless its maker asks" },
	[OPTION_KEYS] = { "keys", 0, "FILE", "the file of keys, if not the one in the state folder" },
	[OPTION_BUDGET] = { "budget", 0, "SIZE", "the most memory for all sandboxes together" },
	[OPTION_PEERS] = { "peers", 0, "FILE", "the servers of a fleet, one HOST:PORT a line" },
	[OPTION_PEER_INDEX] = { "peer-index", 0, "N", "this server's line there, from 0" },
	[OPTION_PEER_SECRET] = { "peer-secret", 0, "FILE", "what they prove to each other that they know" },
	[OPTION_SANDBOXES] = { "sandboxes", 0, "COUNT", "the most sandboxes and snapshots; by default 100" },
	[OPTION_OFFERED_FOLDER] = { "folder", 0, "DIR", "let tools take copies of DIR and what is in it", .repeats = true },
	[OPTION_JSON] = { "json", 0, NULL, "print JSON" },
	[OPTION_OUTPUT] = { "output", 'o', "FORMAT", "json or table" },
	[OPTION_HELP] = { "help", 'h', NULL, "show this help" },
};
/* clang-format on */

enum option option_find(const char *word, option_set taken, const char **ret_value)
{
	bool is_long = word[1] == '-';
	struct span name = { word + 2, is_long ? strcspn(word + 2, "=") : 0 };
	const char *rest = name.data + name.length;
	int i = 0;

	*ret_value = *rest ? rest + is_long : NULL;
	for (; i < OPTION_COUNT; i++) {
		const struct option_row *row = &option_rows[i];
		bool matches = is_long ? span_is(name, row->name) ||
						 (row->alias && span_is(name, row->alias)) :
					 word[1] == row->letter && (row->value || !*rest);

		if (matches && (taken & OPTION_BIT(i)))
			break;
	}
	return (enum option)i;
}

static int explain_unknown(const char *word, option_set taken, bool runs, struct error *err)
{
	const char *name = word + strspn(word, "-");
	auto_free char *typed = span_dup(span_first(span_of(name), strcspn(name, "=")));
	struct suggestion near = { .typed = typed };

	for (int i = 0; i < OPTION_COUNT; i++)
		if (taken & OPTION_BIT(i))
			suggestion_offer(&near, option_rows[i].name);
	error_set(err, 0, "'%s' is not an option here, in this version of Cordon", word);
	if (near.best)
		return fail_advising(err, "did you mean '--%s'?", near.best);
	return fail_advising(err, "--help lists them%s",
			     runs ? ", and a program's own go after '--'" : "");
}

static int store(struct arguments *arguments, enum option option, const char *value,
		 option_set taken, struct error *err)
{
	/* No sandbox's name starts with a digit. */
	if (option == OPTION_NAME && (taken & TAKES(LINES)) && *value >= '0' && *value <= '9')
		option = OPTION_LINES;

	const struct option_row *row = &option_rows[option];
	if (row->value && !row->repeats && arguments->values[option].count > 0)
		return fail(err, 0, "--%s is given twice; keep one", row->name);
	if (option == OPTION_OUTPUT && strcmp(value, "json") != 0 && strcmp(value, "table") != 0)
		return fail(err, 0, "'%s' is not an output format; use json or table", value);
	arguments->json |= option == OPTION_JSON || (option == OPTION_OUTPUT && *value == 'j');
	strings_add(&arguments->values[option], value);
	return 0;
}

/* In "--agent $UNSET --policy=FILE", the second option must not be lost as the first's value. */
static int check_value(const struct option_row *row, const char *next, option_set taken,
		       struct error *err)
{
	const char *unused;

	if (!next)
		return fail(err, 0, "--%s needs a value: %s", row->name, row->value);
	if (next[0] == '-' && next[1] != '\0' &&
	    (next[1] == '-' || option_find(next, taken, &unused) != OPTION_COUNT))
		return fail(
			err, 0,
			"--%s needs a value before '%s': %s; if that is the value, write --%s=%s",
			row->name, next, row->value, row->name, next);
	return 0;
}

/*
 * How many of the words so far belong to the command to be run. The first is the sandbox's name,
 * unless --name gives that, or for 'agent', which alone takes --new, its preset.
 */
static size_t command_words(const struct arguments *arguments, option_set taken)
{
	bool starts_with_own = !option_value(arguments, OPTION_NAME) || (taken & TAKES(NEW));
	size_t count = arguments->words.count;

	return count > 0 && starts_with_own ? count - 1 : count;
}

int arguments_parse(struct arguments *arguments, char *const *argv, option_set taken, bool runs,
		    struct error *err)
{
	bool verbatim = false;

	taken |= COMMON_OPTIONS;
	for (const char *word, *value; (word = *argv++);) {
		if (verbatim || word[0] != '-' || word[1] == '\0') {
			strings_add(&arguments->words, word);
			continue;
		}
		if (strcmp(word, "--") == 0) {
			while (*argv)
				strings_add(runs ? &arguments->command : &arguments->words,
					    *argv++);
			continue;
		}

		/*
		 * In "exec box ls -l" and "exec box git log -n 1", the options are the program's.
		 */
		enum option option = option_find(word, taken, &value);
		size_t given = runs ? command_words(arguments, taken) : 0;
		bool bare_program =
			given == 1 &&
			!strchr(arguments->words.items[arguments->words.count - 1], ' ');
		if (given > 1 || (bare_program && (option == OPTION_COUNT || word[1] != '-'))) {
			verbatim = true;
			strings_add(&arguments->words, word);
			continue;
		}
		if (option == OPTION_COUNT)
			return explain_unknown(word, taken, runs, err);

		const struct option_row *row = &option_rows[option];
		if (!row->value && value)
			return fail(err, 0, "--%s takes no value", row->name);
		if (row->value && !value && check_value(row, value = *argv++, taken, err) < 0)
			return -1;
		if (store(arguments, option, value ? value : "", taken, err) < 0)
			return -1;
	}
	return 0;
}

void arguments_free(struct arguments *arguments)
{
	for (int i = 0; i < OPTION_COUNT; i++)
		strings_free(&arguments->values[i]);
	strings_free(&arguments->words);
	strings_free(&arguments->command);
}

const char *option_value(const struct arguments *arguments, enum option option)
{
	return arguments->values[option].count > 0 ? arguments->values[option].items[0] : NULL;
}

size_t arguments_left(const struct arguments *arguments)
{
	return arguments->words.count - arguments->words_taken;
}

const char *arguments_take(struct arguments *arguments)
{
	return arguments_left(arguments) > 0 ? arguments->words.items[arguments->words_taken++] :
					       NULL;
}
