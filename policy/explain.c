#include "policy/explain.h"

#include "runtime/base/text.h"

enum { SHOWN_PATH_MAX = 512 };

static char *grant(const struct destination *to, enum access access, const char *address,
		   const char *sandbox)
{
	struct buffer fix = { 0 };

	if (sandbox) {
		buffer_printf(&fix, "cordon policy allow %s ", sandbox);
		text_quote(&fix, authority_text(&to->host, to->port).text);
		buffer_printf(&fix, " --access %s", access_name(access));
	} else {
		buffer_printf(&fix,
			      "add an [egress NAME] section to the policy with: host = %s, "
			      "port = %u, access = %s",
			      to->host.text, to->port, access_name(access));
	}
	if (address)
		buffer_printf(&fix, sandbox ? " --address %s" : ", address = %s", address);
	return buffer_take_text(&fix);
}

char *explain_refusal(const struct destination *to)
{
	return xformat("no [egress] section names %s", authority_text(&to->host, to->port).text);
}

char *explain_refusal_fix(const struct destination *to, const char *sandbox)
{
	return grant(to, ACCESS_READ_ONLY, NULL, sandbox);
}

char *explain_ruling(const struct ruling *ruling, const struct request *request)
{
	if (!ruling->section)
		return explain_refusal(request->to);

	const struct strings *programs = &request->to->programs;
	const char *heading = ruling->section->heading;
	auto_free char *what =
		xformat("%s %.*s", ruling->method, SHOWN_PATH_MAX, request->target.path);

	switch (ruling->reason) {
	case REASON_ALLOWED:
		return xformat("[%s] allows %s", heading, what);
	case REASON_DENY_RULE:
		return xformat("[%s] denies %s", heading, what);
	case REASON_OTHER_BINARY:
		return xformat("[%s] is for other programs than %s", heading,
			       programs->count ? programs->items[0] : "this one");
	case REASON_UPGRADE:
		return xformat("%s asks to upgrade to '%.40s', which could not be inspected", what,
			       request->upgrade);
	default:
		return xformat("[%s] does not allow %s", heading, what);
	}
}

char *explain_fix(const struct ruling *ruling, const struct request *request, const char *sandbox)
{
	const struct addresses *fixed = ruling->section ? &ruling->section->addresses : NULL;

	if (ruling->reason == REASON_UPGRADE)
		return xstrdup("have the client do without the upgrade");
	if (ruling->reason == REASON_DENY_RULE && sandbox)
		return xformat(
			"cordon policy set %s --policy FILE  # a policy without that deny rule",
			sandbox);
	if (ruling->reason == REASON_DENY_RULE)
		return xstrdup("remove that deny rule from the policy");
	return grant(request->to, access_needed(ruling->method),
		     fixed && fixed->count ? address_text(fixed->items[0]).text : NULL, sandbox);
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

char *explain_address_fix(const struct destination *to, struct address address, enum access access,
			  const char *sandbox)
{
	return grant(to, access, address_text(address).text, sandbox);
}
