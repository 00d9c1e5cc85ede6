/* What a tool is, and what it has while it runs, in a process of its own. */
#pragma once

#include "runtime/api/action.h"
#include "runtime/frontends/mcp/owned.h"

enum { TOOL_PARAMETERS_MAX = 7, TOOL_TEXT_MAX = 256 * 1024, TOOL_IMAGE_MAX = 8 << 20 };

struct parameter {
	const char *name, *summary;
	enum parameter_type {
		TYPE_TEXT,
		TYPE_DATA /* text that may hold NUL */,
		TYPE_NUMBER,
		TYPE_SWITCH,
		TYPE_WORDS
	} type;
	bool is_required;
};

#define SANDBOX_PARAMETER                                                   \
	{                                                                   \
		"sandbox", "its name, from sandbox_create", TYPE_TEXT, true \
	}

struct tool_call {
	const struct tool *tool;
	const struct mcp_config *config;
	const struct owned *owned;
	const json_t *arguments; /* they fit the parameters */
	struct session *session; /* holds the "sandbox", if the tool takes one */

	/* What it yields: an object, or else text or a PNG */
	json_t *object;
	struct buffer bytes;
	bool is_image;
	bool hands_over; /* the session's sandbox is new, and the server is to take it over */
};

struct tool {
	char name[48]; /* "" ends a table */
	const char *summary;
	int (*run)(struct tool_call *call, struct error *err);
	struct parameter parameters[TOOL_PARAMETERS_MAX];
	bool only_reads;
	const struct action *action; /* for the browser's and the desktop's */
};

/* A text argument, or NULL if it was not given. */
static inline const char *tool_text(const struct tool_call *call, const char *name)
{
	return json_string_value(json_object_get(call->arguments, name));
}

static inline struct span tool_data(const struct tool_call *call, const char *name)
{
	const json_t *value = json_object_get(call->arguments, name);

	return (struct span){ json_text(call->arguments, name), json_string_length(value) };
}

static inline bool tool_switch(const struct tool_call *call, const char *name)
{
	return json_is_true(json_object_get(call->arguments, name));
}

/* The argument "timeout", in seconds there. */
static inline uint64_t tool_timeout_ms(const struct tool_call *call, uint64_t otherwise)
{
	uint64_t seconds = smaller(json_number(call->arguments, "timeout"), 24UL * 60 * 60);

	return seconds ? seconds * 1000 : otherwise;
}

extern const struct tool sandbox_tools[], inspect_tools[];
