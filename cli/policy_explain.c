#include <string.h>

#include "cli/command.h"
#include "cli/output.h"
#include "policy/explain.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/protocol.h"

struct verdict {
	enum decision decision;
	bool audited;
	const char *rule;
	char *detail, *fix;
};

static int parse_url(const char *text, struct destination *to, struct buffer *target,
		     struct error *err)
{
	struct url url;

	if (!url_parse(span_of(text), &url))
		return fail(err, 0, "'%s' is not a URL; write it like https://api.example.com/path",
			    text);
	to->host = url.host;
	to->port = url.port;
	buffer_printf(target, "%s%.*s", span_starts(url.rest, "/") ? "" : "/", SPAN_ARGS(url.rest));
	return 0;
}

static struct verdict judge(const struct policy *policy, const struct request *request,
			    const char *sandbox)
{
	const struct destination *to = request->to;
	bool spliced = policy_route(policy, to) == ROUTE_SPLICE;
	struct ruling ruling =
		spliced ? policy_decide_tcp(policy, to) : policy_decide(policy, request);
	bool allowed = ruling.decision == DECISION_ALLOW;

	/* What a name resolves to is checked when it is dialled; an address can be checked now. */
	if (ruling.decision != DECISION_DENY && to->host.literal &&
	    ruling.section->addresses.count == 0 &&
	    !policy_admits_address(ruling.section, &to->host, to->host.address, false))
		return (struct verdict){
			.rule = ruling.origin,
			.detail = explain_address(to, to->host.address, false),
			.fix = spliced ?
				       explain_address_fix(&ruling, to, to->host.address, sandbox) :
				       explain_request_address_fix(&ruling, request,
								   to->host.address, sandbox)
		};
	return (struct verdict){ ruling.decision, allowed && ruling.reason != REASON_ALLOWED,
				 ruling.origin,
				 spliced ? explain_tcp(&ruling, to) :
					   explain_ruling(&ruling, request),
				 allowed ? NULL :
				 spliced ? explain_tcp_fix(&ruling, to, sandbox) :
					   explain_fix(&ruling, request, sandbox) };
}

static void print_verdict(const struct verdict *verdict, const struct request *request, bool json)
{
	static const char *const names[] = {
		[DECISION_DENY] = "deny", [DECISION_ASK] = "ask", [DECISION_ALLOW] = "allow"
	};
	const char *decision = names[verdict->decision];

	if (!json) {
		output_line("%s%s: %s", decision, verdict->audited ? " (audit)" : "",
			    verdict->detail);
		if (verdict->rule)
			output_line("rule: %s", verdict->rule);
		if (verdict->fix)
			output_line("fix: %s", verdict->fix);
		return;
	}

	json_t *object = must(json_pack("{s:s, s:b, s:s, s:i}", "decision", decision, "audit",
					verdict->audited, "host", request->to->host.text, "port",
					request->to->port));
	json_put_text(object, "method", request->method);
	json_put_text(object, "path", request->target.path);
	json_put_text(object, "rule", verdict->rule);
	json_put_text(object, "detail", verdict->detail);
	json_put_text(object, "fix", verdict->fix);
	output_json(object);
}

static int explain(const struct arguments *arguments, const struct policy *policy,
		   const char *sandbox, const char *method, const char *url, struct error *err)
{
	const char *binary = option_value(arguments, OPTION_BINARY);
	auto_buffer struct buffer target = { 0 };
	auto_arena struct arena arena = { 0 };
	char *upper = arena_copy_text(&arena, method);
	struct destination to = { 0 };
	struct request request = { &to, upper };
	struct verdict verdict = { 0 };

	text_upper(upper);
	if (*upper == '\0' || upper[strspn(upper, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")] != '\0')
		return misuse(err, "'%s' is not a method; write it like GET", method);
	if (parse_url(url, &to, &target, err) < 0)
		return MISUSED;
	if (binary)
		strings_add(&to.programs, binary);
	if (policy_read_target(policy, &arena, buffer_span(&target), &request, &(struct span){ 0 },
			       err) < 0)
		verdict.detail = xstrdup(err->text);
	else
		verdict = judge(policy, &request, sandbox);
	if (!binary && verdict.decision != DECISION_ALLOW && policy_has_binary_rules(policy))
		output_message("the policy has 'binary' rules; name the program with --binary");
	print_verdict(&verdict, &request, arguments->json);
	strings_free(&to.programs);
	free(verdict.detail);
	free(verdict.fix);
	return verdict.decision == DECISION_ALLOW ? 0 : EXIT_DENIED;
}

static int run(struct arguments *arguments, struct session *session, struct error *err)
{
	bool of_sandbox = command_means_sandbox(arguments);
	auto_policy struct policy *policy = NULL;
	const char *name = NULL;

	if (arguments_left(arguments) != 2U + (of_sandbox && !option_value(arguments, OPTION_NAME)))
		return misuse(err, "give a sandbox or --policy, then a method and a URL");
	if (arguments->values[OPTION_BINARY].count > 1)
		return misuse(err,
			      "--binary is given twice, and a request has one program; keep one");
	if (of_sandbox && command_take_name(arguments, &name, err) < 0)
		return MISUSED;
	if (of_sandbox && session_find(session, name, err) < 0)
		return FAILED;

	int loaded = of_sandbox ? session_read_policy(session, &policy, err) :
				  command_load_policy(arguments, session, &policy, err);
	if (loaded < 0)
		return loaded;

	const char *method = arguments_take(arguments), *url = arguments_take(arguments);
	return explain(arguments, policy, name, method, url, err);
}

const struct subcommand policy_explain_command = {
	.name = "policy explain",
	.usage = "(NAME | --policy FILE) METHOD URL",
	.summary = "Say whether a request would pass, and which line decides",
	.details = "Exits with 0 if it would pass and 3 if not. Nothing is sent and no name is "
		   "looked up.",
	.examples = "cordon policy explain api POST https://api.github.com/repos/acme/app/issues\n"
		    "cordon policy explain --policy api.ini GET https://example.com/ --binary "
		    "/usr/bin/curl",
	.options = TAKES(NAME) | TAKES(PROFILE) | TAKES(POLICY) | TAKES(BINARY),
	.run = run,
};
