/* sandbox_inspect. It sees and reaches no more than an offered policy allows. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/document.h"
#include "runtime/api/inspection.h"
#include "runtime/frontends/mcp/tool.h"
#include "runtime/lib/base/fd.h"

/* An inspection writes nothing of the host's and needs the broker, so it goes without those lines.
 */
static int narrow(const struct policy *offered, struct policy **ret_policy, struct error *err)
{
	json_auto_t *document = must(json_deep_copy(offered->document));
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
	return policy_from_stored(document, ret_policy, err);
}

static int apply_policy(const struct tool_call *call, const struct policy *policy,
			struct inspection_request *request, struct error *err)
{
	const char *mode = tool_text(call, "mode");

	request->mode = mode ? inspection_called(mode) : INSPECT_HONEYPOT;
	request->policy = policy;
	request->timeout_ms = smaller(tool_timeout_ms(call, INSPECTION_TIMEOUT_MS),
				      policy->exec_timeout_ms ? policy->exec_timeout_ms : SIZE_MAX);
	return request->mode ?
		       0 :
		       fail(err, 0, "'%.80s' is not a mode; use honeypot, restricted or observe",
			    mode);
}

static int summarise(struct tool_call *call, const struct inspection_request *request,
		     struct error *err)
{
	auto_fd int out = memfd_create("summary", MFD_CLOEXEC);
	struct inspection_report report = { out, -1, .with_payloads = true, .width = 200 };
	int verdict = out < 0 ? fail(err, errno, "cannot make room for the report") :
				inspection_run(call->session, request, &report, err);

	if (verdict < 0)
		return -1;
	if (lseek(out, 0, SEEK_SET) < 0 || fd_read_all(out, TOOL_TEXT_MAX, &call->bytes) < 0)
		return fail(err, errno, "cannot read the report");
	return 0;
}

static int inspect(struct tool_call *call, struct error *err)
{
	const char *path = tool_text(call, "path"), *code = tool_text(call, "code"),
		   *command = tool_text(call, "command"), *name = tool_text(call, "filename");
	const struct offered_policy *offered =
		offer_find_policy(call->offer, tool_text(call, "profile"), err);
	auto_free char *real =
		path && offered ? offer_find_path(call->offer, offered->policy, path, err) : NULL;
	auto_fd int script = code ? fd_seal(tool_data(call, "code")) : -1;
	struct fd_path sealed = fd_path(script);
	auto_strings struct strings argv = { 0 };
	struct inspection_request request = { .argv = &argv,
					      .variables = &(struct strings){ 0 },
					      .agent = call->offer->agent };
	auto_policy struct policy *policy = NULL;
	struct stat status;

	if (!offered || (path && !real) || narrow(offered->policy, &policy, err) < 0 ||
	    apply_policy(call, policy, &request, err) < 0)
		return -1;
	if (real && stat(real, &status) == 0 && S_ISDIR(status.st_mode))
		request.folder = real;
	else
		request.script = code ? sealed.text : real;
	request.script_name = code ? name : NULL;
	if (code ? path || command || !name : (!path && !command) || (command && request.script))
		return fail(err, 0,
			    "give \"code\" with a \"filename\", or a \"path\", or a \"command\" "
			    "with or without a folder's \"path\"");
	for (const char *const *word = (const char *const[]){ "sh", "-c", command, NULL };
	     command && *word; word++)
		strings_add(&argv, *word);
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
