/* sandbox_inspect. It sees and reaches no more than one of the server's policies allows. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/api/inspection.h"
#include "runtime/frontends/mcp/tool.h"
#include "runtime/lib/base/fd.h"

static int summarise(struct tool_call *call, struct inspection_request *request, struct error *err)
{
	auto_fd int out = memfd_create("summary", MFD_CLOEXEC);

	if (out < 0)
		return fail(err, errno, "cannot make room for the report");
	request->report = out;
	request->input = request->page = -1;
	request->format = (struct report_format){ .with_payloads = true, .width = 200 };
	if (inspection_run(call->session, request, err) < 0)
		return -1;
	if (lseek(out, 0, SEEK_SET) < 0 || fd_read_all(out, TOOL_TEXT_MAX, &call->bytes) < 0)
		return fail(err, errno, "cannot read the report");
	return 0;
}

static int inspect(struct tool_call *call, struct error *err)
{
	const char *path = tool_text(call, "path"), *code = tool_text(call, "code"),
		   *command = tool_text(call, "command"), *name = tool_text(call, "filename"),
		   *mode = tool_text(call, "mode");
	const struct offered_policy *offered =
		mcp_config_find_policy(call->config, tool_text(call, "profile"), err);
	auto_free char *real =
		path && offered ? mcp_config_find_path(call->config, offered->policy, path, err) :
				  NULL;
	struct stat status;

	if (!offered || (path && !real))
		return -1;

	auto_fd int script = code ? fd_seal(tool_data(call, "code")) : -1;
	if (code && script < 0)
		return fail(err, errno, "cannot make room for the code");

	struct fd_path sealed = fd_path(script);
	uint64_t longest = offered->policy->exec_timeout_ms;
	bool is_folder = real && stat(real, &status) == 0 && S_ISDIR(status.st_mode);
	struct inspection_request request = {
		.mode = mode ? inspection_called(mode) : INSPECT_HONEYPOT,
		.folder = is_folder ? real : NULL,
		.script = code      ? sealed.text :
			  is_folder ? NULL :
				      real,
		.script_name = code ? name : NULL,
		.argv = { (char *[]){ "sh", "-c", (char *)command, NULL }, command ? 3 : 0 },
		.policy = offered->policy,
		.trims_policy = true,
		.agent = call->config->agent,
		.timeout_ms = smaller(tool_timeout_ms(call, INSPECTION_TIMEOUT_MS),
				      longest ? longest : SIZE_MAX),
	};
	if (!request.mode)
		return fail(err, ERR_INVALID,
			    "'%.80s' is not a mode; use honeypot, restricted or observe", mode);
	if (code ? path || command || !name : (!path && !command) || (command && request.script))
		return fail(err, ERR_INVALID,
			    "give \"code\" with a \"filename\", or a \"path\", or a \"command\" "
			    "with or without a folder's \"path\"");
	return summarise(call, &request, err);
}

/* clang-format off */
const struct tool inspect_tools[] = {
	{ "sandbox_inspect",
	  "Run untrusted code in a throwaway sandbox with decoy credentials, and say what it did. The first "
	  "word is the verdict: SAFE, SUSPICIOUS or DANGEROUS. SAFE describes only this run.",
	  inspect, {
		{ "code", "the text of a script", TYPE_DATA },
		{ "filename", "its name, whose extension says what runs it" },
		{ "path", "or a script, or a folder of them, in a host folder on offer" },
		{ "command", "or a shell command line, which runs in a copy of that folder if there is one" },
		{ "mode", "honeypot (the default), restricted, or observe, which reaches what the profile allows" },
		{ "profile", "one of those on offer" },
		{ "timeout", "seconds for each script; 60 by default", TYPE_NUMBER } } },
	{ "" },
};
/* clang-format on */
