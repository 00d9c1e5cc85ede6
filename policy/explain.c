#include "policy/explain.h"

#include <string.h>

#include "policy/builtin.h"
#include "policy/reader.h"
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

/* What a fix asks for: TCP, a level of access, or one or two paths. */
struct wanted {
	const char *methods; /* NULL for TCP */
	char *paths[2];
	bool websocket;
};

/* Where a raw scope lacks only the address, the fix is for its whole range of ports. */
static char *ports_to_grant(const struct ruling *ruling, uint16_t port, bool lacks_address)
{
	const struct egress_section *section =
		lacks_address && ruling->decision == DECISION_ALLOW ? ruling->section : NULL;

	for (size_t i = 0;
	     section && section->protocol.value == PROTOCOL_TCP && i < section->ports.count; i++) {
		struct port_range range = section->ports.items[i];

		if (range.first <= port && port <= range.last && range.first < range.last)
			return xformat("%u-%u", range.first, range.last);
	}
	return xformat("%u", port);
}

static char *grant(const struct ruling *ruling, const struct destination *to, struct wanted wanted,
		   const struct address *address, const char *sandbox)
{
	auto_free char *ports = ports_to_grant(ruling, to->port, address && !wanted.methods),
		       *target = xformat("%s:%s", authority_text(&to->host, 0).text, ports);
	struct buffer fix = { 0 };

	if (ruling->is_blocked)
		buffer_add_text(&fix, "name it in 'unblock' under [network], or an SDK's allowOut, "
				      "and if no rule allows it: ");
	if (sandbox) {
		buffer_printf(&fix, "cordon policy allow %s ", sandbox);
		text_quote(&fix, target);
	} else {
		buffer_printf(
			&fix,
			"add an [egress NAME] section to the policy with: host = %s, port = %s",
			to->host.text, ports);
	}
	if (!wanted.methods)
		add_setting(&fix, "protocol", "tcp", sandbox);
	else if (!wanted.paths[0])
		add_setting(&fix, "access", access_name(access_needed(wanted.methods)), sandbox);
	else if (sandbox)
		add_setting(&fix, "method", wanted.methods, sandbox);
	for (size_t i = 0; i < COUNT(wanted.paths) && wanted.paths[i]; i++) {
		if (sandbox)
			add_setting(&fix, "path", wanted.paths[i], sandbox);
		else
			buffer_printf(&fix, ", allow = %s %s", wanted.methods, wanted.paths[i]);
		free(wanted.paths[i]);
	}
	if (wanted.websocket)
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

	if (ruling->is_blocked)
		return xformat("'block' under [network] covers %s", where.text);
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

	return grant(ruling, to, (struct wanted){ http ? "GET" : NULL }, pinned_address(ruling),
		     sandbox);
}

char *explain_name_fix(const struct host *name, const char *sandbox)
{
	bool is_the_host = strcmp(name->text, HOST_OF_SANDBOX) == 0;

	if (!sandbox)
		return xformat(
			"add an [egress NAME] section to the policy with host = %s, and its port",
			name->text);
	if (is_the_host)
		return xformat("cordon policy allow %s %s:PORT --protocol tcp", sandbox,
			       name->text);
	return xformat("cordon policy allow %s %s  # for reading, on ports 80 and 443", sandbox,
		       name->text);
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

/* A clone or a push takes two requests, and has to be told from the other by its service. */
static bool want_git(const struct target *target, struct wanted *wanted)
{
	static const char *const services[] = { "git-upload-pack", "git-receive-pack" };
	struct span path = span_of(target->path);

	for (size_t i = 0; i < COUNT(services); i++) {
		auto_free char *query = xformat("service=%s", services[i]);
		const char *last = target->query && strcmp(target->query, query) == 0 ?
					   "info/refs" :
					   services[i];

		if (!span_ends(path, last))
			continue;
		path.length -= strlen(last);
		*wanted = (struct wanted){ "GET,POST",
					   { xformat("%.*sinfo/refs?%s", SPAN_ARGS(path), query),
					     xformat("%.*s%s", SPAN_ARGS(path), services[i]) } };
		return true;
	}
	return false;
}

/* The workload chose the path, so only as much goes into a command as can mean nothing else. */
static size_t plain_length(const struct target *target)
{
	const char *star = strcasestr(target->path, "%2a");
	size_t length =
		strspn(target->path,
		       "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~/:@+,=%");

	return target->is_any ?
		       1 :
		       smaller(length, smaller(SHOWN_PATH_MAX,
					       star ? (size_t)(star - target->path) : length));
}

/* A reader goes on to more of the same folder. A writer gets just what it asked for. */
static struct wanted narrowest(const struct ruling *ruling, const struct request *request)
{
	struct wanted wanted = { ruling->method, .websocket = request->is_websocket };
	const char *path = request->target.path;
	size_t plain = plain_length(&request->target);
	bool is_plain = !request->target.is_any && path[plain] == '\0';

	if (method_bit(ruling->method) == method_bit("") ||
	    (is_plain && want_git(&request->target, &wanted)))
		return wanted;

	const char *slash = memchr(path + 1, '/', plain - 1);
	if (access_needed(ruling->method) == ACCESS_READ_ONLY && !request->is_websocket)
		wanted.paths[0] = slash ? xformat("%.*s/**", (int)(slash - path), path) : NULL;
	else if (is_plain)
		wanted.paths[0] = xstrdup(path);
	else
		wanted.paths[0] =
			xformat("%.*s/**", (int)((char *)memrchr(path, '/', plain) - path), path);
	return wanted;
}

/* The name of a ready rule set that allows the request, or NULL. */
static const char *find_rule_set(const struct request *request)
{
	for (const struct builtin_file *file = builtin_files; file->name; file++) {
		auto_strings struct strings problems = { 0 };

		if (!span_starts(span_of(file->name), RULE_SETS) ||
		    !strstr(file->text, request->to->host.text))
			continue;

		json_auto_t *document = reader_read(
			&(struct policy_source){ file->name, "/", NULL, span_of(file->text) },
			&problems);
		auto_policy struct policy *set = must(policy_compile(document, &problems));
		if (policy_decide(set, request).decision == DECISION_ALLOW)
			return strchr(file->name, '/') + 1;
	}
	return NULL;
}

static char *grant_request(const struct ruling *ruling, const struct request *request,
			   const char *sandbox)
{
	struct wanted wanted = narrowest(ruling, request);
	const char *set = ruling->reason == REASON_NO_SECTION && !wanted.paths[1] ?
				  find_rule_set(request) :
				  NULL;

	if (!set)
		return grant(ruling, request->to, wanted, pinned_address(ruling), sandbox);
	free(wanted.paths[0]);
	return sandbox ? xformat("cordon policy set %s --use %s", sandbox, set) :
			 xformat("add --use %s, or 'use = %s' under [network] in the policy", set,
				 set);
}

char *explain_fix(const struct ruling *ruling, const struct request *request, const char *sandbox)
{
	const char *edit = ruling->reason == REASON_DENY_RULE ? "without that deny rule" :
								"with an allow_call for it";

	if (ruling->calls && !ruling->call)
		return xstrdup("have the client send a plain, uncompressed request");
	if (ruling->reason != REASON_DENY_RULE && ruling->reason != REASON_CALL)
		return grant_request(ruling, request, sandbox);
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

static char *grant_address(const struct ruling *ruling, const struct destination *to,
			   const struct request *request, struct address address,
			   const char *sandbox)
{
	struct range benchmarking = { address_from_v4(0xc6120000), 96 + 15 };

	if (!to->host.literal && range_contains(&benchmarking, address))
		return xstrdup("if a VPN answers every name from that range, put 'private = "
			       "198.18.0.0/15' under [network] in the policy");
	return grant(ruling, to,
		     request ? narrowest(ruling, request) : (struct wanted){ ruling->method },
		     &address, sandbox);
}

char *explain_address_fix(const struct ruling *ruling, const struct destination *to,
			  struct address address, const char *sandbox)
{
	return grant_address(ruling, to, NULL, address, sandbox);
}

/* Where `access` allowed it, a fix of that level allows nothing new. */
char *explain_request_address_fix(const struct ruling *ruling, const struct request *request,
				  struct address address, const char *sandbox)
{
	bool by_access = ruling->origin == ruling->section->access.origin;

	return grant_address(ruling, request->to, by_access ? NULL : request, address, sandbox);
}

char *explain_scan_fix(const struct destination *to, const char *sandbox)
{
	struct authority_text target = authority_text(&to->host, to->port);

	if (!sandbox)
		return xformat(
			"to scan the server, name %s only in a section with 'protocol = tcp'",
			target.text);
	return xformat("to scan the server: cordon policy revoke %s %s && cordon policy allow %s "
		       "%s --protocol tcp",
		       sandbox, target.text, sandbox, target.text);
}
