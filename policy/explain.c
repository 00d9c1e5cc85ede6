#include "policy/explain.h"

#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"

enum { SHOWN_PATH_MAX = 512 };

static void add_setting(struct buffer *fix, const char *key, const char *value, const char *sandbox)
{
	buffer_printf(fix, sandbox ? " --%s " : ", %s = ", key);
	text_quote(fix, value);
}

/* Where a section is for some programs only, so is the fix: for the same ones, or for this one. */
static void add_programs(struct buffer *fix, const struct ruling *ruling,
			 const struct destination *to, const char *sandbox)
{
	if (ruling->reason == REASON_OTHER_BINARY && to->programs.count > 0) {
		auto_free char *program = xstrdup(to->programs.items[0]);

		for (char *c = program; *c;
		     c++) /* the workload chose the name, and must not widen it */
			if (*c == '*' || *c < ' ' || *c > '~')
				*c = '?';
		add_setting(fix, "binary", program, sandbox);
		return;
	}
	for (size_t i = 0; ruling->section && i < ruling->section->binaries.count; i++)
		add_setting(fix, "binary", ruling->section->binaries.items[i].value, sandbox);
}

/* With no `method`, the grant is of TCP. */
static char *grant(const struct ruling *ruling, const struct destination *to, const char *method,
		   bool websocket, const struct address *address, const char *sandbox)
{
	struct buffer fix = { 0 };

	if (sandbox) {
		buffer_printf(&fix, "cordon policy allow %s ", sandbox);
		text_quote(&fix, authority_text(&to->host, to->port).text);
	} else {
		buffer_printf(
			&fix,
			"add an [egress NAME] section to the policy with: host = %s, port = %u",
			to->host.text, to->port);
	}
	if (method)
		add_setting(&fix, "access", access_name(access_needed(method)), sandbox);
	else
		add_setting(&fix, "protocol", "tcp", sandbox);
	if (websocket)
		buffer_add_text(&fix, sandbox ? " --websocket" : ", websocket = yes");
	if (address)
		add_setting(&fix, "address", address_text(*address).text, sandbox);
	add_programs(&fix, ruling, to, sandbox);
	return buffer_take_text(&fix);
}

static const struct address *pinned_address(const struct ruling *ruling)
{
	return ruling->section ? ruling->section->addresses.items : NULL;
}

bool explain_looks_like_http(const struct host *host, uint16_t port, const char *program)
{
	static const char *const clients[] = { "curl", "wget", "git-remote-http",
					       "git-remote-https" };
	static const uint16_t ports[] = { 80, 443, 3000, 8000, 8080, 8443 };
	auto_free char *name = path_leaf(program);
	bool likely = false;

	for (size_t i = 0; i < COUNT(clients); i++)
		likely |= span_is(span_of(name), clients[i]);
	for (size_t i = 0; i < COUNT(ports); i++)
		likely |= port == ports[i] && !host->literal;
	return likely;
}

static const char *program_of(const struct destination *to)
{
	return to->programs.count > 0 ? to->programs.items[0] : "this one";
}

char *explain_tcp(const struct ruling *ruling, const struct destination *to)
{
	struct authority_text where = authority_text(&to->host, to->port);

	if (ruling->reason == REASON_NO_SECTION)
		return xformat("no [egress] section names %s", where.text);
	if (ruling->reason == REASON_OTHER_BINARY)
		return xformat("[%s] is for other programs than %s", ruling->section->heading,
			       program_of(to));
	return xformat("[%s] allows TCP to %s", ruling->section->heading, where.text);
}

char *explain_tcp_fix(const struct ruling *ruling, const struct destination *to,
		      const char *sandbox)
{
	bool http = ruling->reason == REASON_NO_SECTION &&
		    explain_looks_like_http(&to->host, to->port, program_of(to));

	return grant(ruling, to, http ? "GET" : NULL, false, pinned_address(ruling), sandbox);
}

char *explain_ruling(const struct ruling *ruling, const struct request *request)
{
	if (ruling->reason == REASON_NO_SECTION || ruling->reason == REASON_OTHER_BINARY)
		return explain_tcp(ruling, request->to);

	const char *heading = ruling->section->heading;
	auto_free char *what =
		ruling->call ? xformat("the call '%.100s%s%.200s'", ruling->call->kind,
				       *ruling->call->subject ? " " : "", ruling->call->subject) :
			       xformat("%s %.*s%s", ruling->method, SHOWN_PATH_MAX,
				       request->target.path, request->target.query ? "?..." : "");

	if (ruling->calls && !ruling->call)
		return xformat("[%s] cannot judge the calls of %s: %s", heading, what,
			       ruling->calls->problem ? ruling->calls->problem :
							"they were not read");
	if (ruling->reason == REASON_UPGRADE)
		return xformat("[%s] does not allow a WebSocket, which %s asks for", heading, what);
	return xformat("[%s] %s %s", heading,
		       ruling->reason == REASON_ALLOWED   ? "allows" :
		       ruling->reason == REASON_DENY_RULE ? "denies" :
							    "does not allow",
		       what);
}

char *explain_fix(const struct ruling *ruling, const struct request *request, const char *sandbox)
{
	const char *edit = ruling->reason == REASON_DENY_RULE ? "without that deny rule" :
								"with an allow_call for it";

	if (ruling->calls && !ruling->call)
		return xstrdup("have the client send a plain, uncompressed request");
	if (ruling->reason != REASON_DENY_RULE && ruling->reason != REASON_CALL)
		return grant(ruling, request->to, ruling->method, request->is_websocket,
			     pinned_address(ruling), sandbox);
	return sandbox ?
		       xformat("cordon policy set %s --policy FILE  # a policy %s", sandbox, edit) :
		       xformat("use a policy %s", edit);
}

char *explain_address(const struct destination *to, struct address address, bool is_this_machine)
{
	enum address_class class = address_classify(address);

	return xformat("%s leads to %s, which is %s and needs a grant of its own ('private' or "
		       "'address')",
		       to->host.text, address_text(address).text,
		       is_this_machine && class == ADDRESS_PUBLIC ? "this machine" :
								    address_class_name(class));
}

char *explain_address_fix(const struct ruling *ruling, const struct destination *to,
			  struct address address, const char *sandbox)
{
	return grant(ruling, to, ruling->method, false, &address, sandbox);
}
