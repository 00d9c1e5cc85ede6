/* The options of every command, in one table, and the parser for a command line. */
#pragma once

#include <stdint.h>

#include "runtime/lib/base/memory.h"

/* Beside an exit code, a command may return these; main prints *err and picks the code. */
enum { FAILED = -1, MISUSED = -2 };

#define misuse(err, ...) (error_set(err, ERR_INVALID, __VA_ARGS__), MISUSED)

enum option {
	OPTION_NAME,
	OPTION_PROFILE,
	OPTION_POLICY,
	OPTION_ENV,
	OPTION_UPLOAD,
	OPTION_AGENT,
	OPTION_PROJECT,
	OPTION_MOUNT,
	OPTION_FROM,
	OPTION_GPU,
	OPTION_MEMORY,
	OPTION_CPU,
	OPTION_DISK,
	OPTION_LIFETIME,
	OPTION_LIFETIME_AS_TIMEOUT,
	OPTION_ON_TIMEOUT,
	OPTION_RESET,
	OPTION_TIMEOUT,
	OPTION_WORKDIR,
	OPTION_TTY,
	OPTION_NO_TTY,
	OPTION_RAW,
	OPTION_DETACH_KEY,
	OPTION_TOOL,
	OPTION_USER,
	OPTION_NEW,
	OPTION_LIVE,
	OPTION_LOGIN,
	OPTION_EDITOR,
	OPTION_STDIN,
	OPTION_ALL,
	OPTION_LINES,
	OPTION_TAIL,
	OPTION_SINCE,
	OPTION_DENIED,
	OPTION_BINARY,
	OPTION_ACCESS,
	OPTION_ADDRESS,
	OPTION_PROTOCOL,
	OPTION_WEBSOCKET,
	OPTION_METHOD,
	OPTION_RULE_PATH,
	OPTION_PRIVATE,
	OPTION_USE,
	OPTION_REVISION,
	OPTION_ALWAYS,
	OPTION_DETACH,
	OPTION_PROVIDER,
	OPTION_MODEL,
	OPTION_TYPE,
	OPTION_FROM_EXISTING,
	OPTION_CREDENTIAL,
	OPTION_HOST,
	OPTION_HEADER,
	OPTION_URL,
	OPTION_IMAGE_NAME,
	OPTION_MAX_SIZE,
	OPTION_ALL_IMAGES,
	OPTION_PATCH,
	OPTION_IGNORED,
	OPTION_FORCE,
	OPTION_UNDO,
	OPTION_DISCARD,
	OPTION_NO_KEEP,
	OPTION_FORWARD,
	OPTION_LABEL,
	OPTION_NO_GIT_IGNORE,
	OPTION_LIMIT,
	OPTION_OFFSET,
	OPTION_IDS,
	OPTION_NAMES,
	OPTION_POLICY_ONLY,
	OPTION_FULL,
	OPTION_WAIT,
	OPTION_WAIT_TIMEOUT,
	OPTION_ADD_ENDPOINT,
	OPTION_REMOVE_ENDPOINT,
	OPTION_ADD_ALLOW,
	OPTION_ADD_DENY,
	OPTION_RULE_NAME,
	OPTION_REMOVE_RULE,
	OPTION_SELECTOR,
	OPTION_SOURCE,
	OPTION_AUTO_PROVIDERS,
	OPTION_NO_AUTO_PROVIDERS,
	OPTION_NO_VERIFY,
	OPTION_DRY_RUN,
	OPTION_FOLLOW,
	OPTION_PATIENCE,
	OPTION_SIGNAL,
	OPTION_BY,
	OPTION_OF_AGENT,
	OPTION_PATH,
	OPTION_SCRIPT,
	OPTION_MODE,
	OPTION_FAKE_ENV,
	OPTION_MONITOR_NETWORK,
	OPTION_WATCH_TIMEOUT,
	OPTION_HTML,
	OPTION_FORMAT,
	OPTION_AUDIT_FILE,
	OPTION_ALLOWED,
	OPTION_SETUP,
	OPTION_MCP,
	OPTION_ACCEPT,
	OPTION_ACTION_TIMEOUT,
	OPTION_OFFERED_PROFILE,
	OPTION_OFFERED_POLICY,
	OPTION_OFFERED_FOLDER,
	OPTION_OFFERED_IMAGE,
	OPTION_LISTEN,
	OPTION_TLS_CERT,
	OPTION_TLS_KEY,
	OPTION_BEHIND_PROXY,
	OPTION_DOMAIN,
	OPTION_PUBLIC_PORTS,
	OPTION_KEYS,
	OPTION_BUDGET,
	OPTION_PEERS,
	OPTION_PEER_INDEX,
	OPTION_PEER_SECRET,
	OPTION_SANDBOXES,
	OPTION_JSON,
	OPTION_OUTPUT,
	OPTION_HELP,
	OPTION_COUNT,
};

/* A set of options. Every command takes the last three. */
typedef unsigned __int128 option_set;
#define OPTION_BIT(option) ((option_set)1 << (option))
#define TAKES(name) OPTION_BIT(OPTION_##name)
#define COMMON_OPTIONS (TAKES(JSON) | TAKES(OUTPUT) | TAKES(HELP))

struct option_row {
	const char *name;
	char letter;
	const char *value; /* what it takes; NULL for a switch */
	const char *help;
	const char *alias;
	bool repeats;
	bool may_be_empty;
};

extern const struct option_row option_rows[OPTION_COUNT];

/* Reads "--name", "--name=value", "-n" or "-nvalue". OPTION_COUNT if it is none of `taken`. */
enum option option_find(const char *word, option_set taken, const char **ret_value);

struct arguments {
	const struct command_row *table; /* of all commands, for completing their names */
	struct strings values[OPTION_COUNT];
	struct strings words;   /* what is not an option */
	struct strings command; /* what follows "--", for a command that runs one */
	size_t words_taken;
	bool json;
	bool interrupted; /* the command died of Ctrl-C, so cordon should too */
};

/* With `runs`, the arguments may end in another program's command line. */
int arguments_parse(struct arguments *arguments, char *const *argv, option_set taken, bool runs,
		    struct error *err);
void arguments_free(struct arguments *arguments);

/* The option's value, "" for a switch, or NULL if it was not given. */
const char *option_value(const struct arguments *arguments, enum option option);

/* Takes the next word, or returns NULL. It stays valid until the arguments are freed. */
const char *arguments_take(struct arguments *arguments);
size_t arguments_left(const struct arguments *arguments);
