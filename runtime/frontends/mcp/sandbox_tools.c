/* The tools that make sandboxes, run commands in them, and read and write their files. */
#include <errno.h>
#include <string.h>

#include "runtime/api/capture.h"
#include "runtime/api/create.h"
#include "runtime/api/describe.h"
#include "runtime/api/sandboxes.h"
#include "runtime/frontends/mcp/tool.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/protocol.h"

enum { OUTPUT_HEAD = 16 * 1024, OUTPUT_TAIL = 48 * 1024 };

static int list(struct tool_call *call, struct error *err)
{
	auto_strings struct strings names = { 0 };

	if (session_list(call->session, &names, err) < 0)
		return -1;
	call->object = must(json_object());

	json_t *sandboxes = json_member_array(call->object, "sandboxes");
	auto_arena struct arena arena = { 0 };
	struct sandbox_summary summary;
	for (size_t i = 0; i < names.count; i++)
		if (owned_find(call->owned, call->config, call->session, names.items[i], err) ==
			    0 &&
		    describe_summary(call->session, &arena, &summary, err) == 0)
			json_array_append_new(sandboxes, summary_json(&summary));
	return 0;
}

/* The sandbox is this worker's, and so ends with it, until the server has taken it over. */
static int create(struct tool_call *call, struct error *err)
{
	const char *name = tool_text(call, "name"), *folder = tool_text(call, "project");
	const struct offered_policy *offered =
		mcp_config_find_policy(call->config, tool_text(call, "profile"), err);
	auto_free char *real =
		offered && folder ?
			mcp_config_find_path(call->config, offered->policy, folder, err) :
			NULL;
	auto_buffer struct buffer terms = { 0 };

	if (!offered || (folder && !real))
		return -1;
	if (tool_switch(call, "keep"))
		mcp_config_write_terms(call->config, offered->policy, &terms);

	struct create_request request = {
		.name = name,
		.policy = offered->policy,
		.profile = offered->name,
		.agent = call->config->agent,
		.lifespan = LIFESPAN_OWNED,
		.terms = buffer_span(&terms),
		.project = real,
		.leaves_out_git =
			real && !mcp_config_has_repository(call->config, offered->policy, real),
		.copying.progress = &(struct progress){ 0 },
	};
	bool is_standing = name && standing_find(name);
	if (is_standing || create_sandbox(call->session, &request, err) < 0)
		return is_standing || (name && err->kind == ERR_EXISTS) ?
			       fail(err, ERR_EXISTS, "the name '%s' is taken; leave out \"name\"",
				    name) :
			       -1;

	auto_arena struct arena arena = { 0 };
	struct sandbox_summary summary;
	if (describe_summary(call->session, &arena, &summary, err) < 0)
		return -1;
	call->object = summary_json(&summary);
	call->hands_over = true;
	return 0;
}

static int delete_one(struct tool_call *call, struct error *err)
{
	call->object = must(json_pack("{s:s}", "deleted", session_name(call->session)));
	if (session_delete(call->session, err) < 0)
		return -1;
	if (session_saved(call->session)->count > 0)
		json_object_set_new(call->object, "saved",
				    json_from_strings(session_saved(call->session)));
	return 0;
}

/* The end of a long output says how a build went, and its start what was built. */
static void abridge(struct capture *capture)
{
	struct span all = buffer_span(&capture->bytes);
	struct buffer kept = { 0 };
	size_t head = OUTPUT_HEAD, tail = all.length - OUTPUT_TAIL;

	if (all.length <= OUTPUT_HEAD + OUTPUT_TAIL)
		return;
	for (int i = 0; i < 3; i++) { /* to the start of a character */
		head -= (all.data[head] & 0xc0) == 0x80;
		tail += (all.data[tail] & 0xc0) == 0x80;
	}
	buffer_add_span(&kept, span_first(all, head));
	buffer_printf(&kept, "\n[%zu bytes left out]\n", tail - head);
	buffer_add_span(&kept, span_after(all, tail));
	if (capture->truncated)
		buffer_add_text(&kept, "\n[and all after 16 MiB]\n");
	buffer_free(&capture->bytes);
	*capture = (struct capture){ kept, .truncated = true };
}

/* An agent may ask for less time than the policy gives, but not for more. */
static int choose_timeout(const struct tool_call *call, uint64_t *ret_ms, struct error *err)
{
	auto_policy struct policy *policy = NULL;

	*ret_ms = tool_timeout_ms(call, NO_TIMEOUT_GIVEN);
	if (*ret_ms == NO_TIMEOUT_GIVEN)
		return 0;
	if (session_read_policy(call->session, &policy, err) < 0)
		return -1;
	*ret_ms = policy->exec_timeout_ms ? smaller(*ret_ms, policy->exec_timeout_ms) : *ret_ms;
	return 0;
}

static int exec(struct tool_call *call, struct error *err)
{
	auto_exec_request struct exec_request request = { .spawn = { .by_shell = true,
								     .separate_stderr = true,
								     .workdir = tool_text(
									     call, "workdir") } };
	auto_exec_result struct exec_result result = { 0 };
	struct capture captures[2] = { 0 };
	uint64_t began = clock_milliseconds();

	strings_add(&request.spawn.argv, sandbox_shell());
	strings_add(&request.spawn.argv, "-c");
	strings_add(&request.spawn.argv, tool_text(call, "command"));
	if (choose_timeout(call, &request.timeout_ms, err) < 0)
		return -1;

	int ran = capture_run(call->session, &request, tool_data(call, "stdin"), captures, &result,
			      err);
	abridge(&captures[0]);
	abridge(&captures[1]);
	if (ran == 0)
		call->object = capture_describe(&result, captures, clock_milliseconds() - began);
	buffer_free(&captures[0].bytes);
	buffer_free(&captures[1].bytes);
	return ran;
}

struct window {
	uint64_t to_skip;
	struct capture capture;
};

static int take_piece(void *context, struct span piece)
{
	struct window *window = context;
	size_t skipped = smaller(piece.length, window->to_skip),
	       room = TOOL_TEXT_MAX - buffer_length(&window->capture.bytes);

	window->to_skip -= skipped;
	buffer_add_span(&window->capture.bytes, span_first(span_after(piece, skipped), room));
	window->capture.truncated = piece.length - skipped > room;
	errno = EFBIG;
	return window->capture.truncated ? -1 : 0;
}

static int read_file(struct tool_call *call, struct error *err)
{
	uint64_t offset = json_number(call->arguments, "offset");
	struct window window = { offset };
	int result = copy_read((struct copy_end){ call->session, tool_text(call, "path") },
			       take_piece, &window, err);
	struct span contents = capture_whole_characters(&window.capture);

	call->object = must(json_pack("{s:b}", "truncated", window.capture.truncated));
	json_put_bytes(call->object, "content", contents);
	if (window.capture.truncated)
		json_put_number(call->object, "next_offset", offset + contents.length);
	buffer_free(&window.capture.bytes);
	return window.capture.truncated ? 0 : result;
}

static int write_file(struct tool_call *call, struct error *err)
{
	bool is_text = tool_text(call, "content");
	auto_buffer struct buffer decoded = { 0 };
	struct progress progress = { 0 };

	if (is_text == (tool_text(call, "content_base64") != NULL))
		return fail(err, ERR_INVALID, "give either \"content\" or \"content_base64\"");
	if (!text_from_base64(&decoded, tool_data(call, "content_base64")))
		return fail(err, ERR_INVALID,
			    "\"content_base64\" is not base64; give text as \"content\"");

	struct span contents = is_text ? tool_data(call, "content") : buffer_span(&decoded);
	call->object = must(json_pack("{s:s, s:I}", "path", tool_text(call, "path"), "bytes",
				      (json_int_t)contents.length));
	return copy_write((struct copy_end){ call->session, tool_text(call, "path") }, contents, -1,
			  &progress, err);
}

#define PATH_PARAMETER                                                                         \
	{                                                                                      \
		"path", "in the sandbox; a relative one starts at /workspace", TYPE_TEXT, true \
	}

/* clang-format off */
const struct tool sandbox_tools[] = {
	{ "sandbox_create",
	  "Make an isolated Linux sandbox, and return its name. It has the host's programs and none of the "
	  "user's files, and reaches only what its profile allows. It is deleted when this connection ends.",
	  create, {
		{ "profile", "one of those on offer" },
		{ "name", "of lower-case letters, digits, - and _; leave it out to have one picked" },
		{ "project", "a host folder on offer, to copy in as /workspace; the user reviews the changes" },
		{ "keep", "let it outlast this connection, so that the user can come back to it", TYPE_SWITCH } } },
	{ "sandbox_list", "List your sandboxes.", list, .only_reads = true },
	{ "sandbox_exec",
	  "Run a shell command in a sandbox. Returns its exit code, up to 64 KiB of each output, and what "
	  "was denied. Files and background processes last between calls; variables and the folder do not.",
	  exec, {
		SANDBOX_PARAMETER,
		{ "command", "a shell command line", TYPE_TEXT, true },
		{ "workdir", "where it starts; /workspace by default" },
		{ "stdin", "its standard input", TYPE_DATA },
		{ "timeout", "seconds after which it is ended; at most, and by default, the profile's", TYPE_NUMBER } } },
	{ "sandbox_read_file",
	  "Read up to 256 KiB of a file in a sandbox. What is not UTF-8 comes as content_base64.",
	  read_file, {
		SANDBOX_PARAMETER, PATH_PARAMETER,
		{ "offset", "the byte to start at, from next_offset", TYPE_NUMBER } }, .only_reads = true },
	{ "sandbox_write_file", "Create or replace a file in a sandbox. Missing folders are made.",
	  write_file, {
		SANDBOX_PARAMETER, PATH_PARAMETER,
		{ "content", "its text", TYPE_DATA },
		{ "content_base64", "or its bytes" } } },
	{ "sandbox_delete", "Delete a sandbox, with its files and processes.", delete_one, { SANDBOX_PARAMETER } },
	{ "" },
};
/* clang-format on */
