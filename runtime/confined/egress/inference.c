#include "runtime/confined/egress/inference.h"

#include <string.h>

#include "policy/document.h"

/* A shorter key is not masked: a local server takes any word, and a model may say that word. */
enum { REAL_KEY_LEAST = 8 };

static bool is_anthropic(const json_t *route)
{
	return strcmp(json_text(route, "style"), "anthropic") == 0;
}

static struct policy *endpoints_for(const json_t *route)
{
	const char *rules =
		is_anthropic(route) ?
			"POST /v1/messages,POST /v1/messages/count_tokens,GET /v1/models/**" :
			"POST /v1/chat/completions,POST /v1/completions,POST /v1/responses,"
			"POST /v1/embeddings,GET /v1/models/**";
	const char *origin = "cordon inference set";
	json_auto_t *document = document_new();
	json_t *section = document_section(document, "egress inference", origin);
	auto_strings struct strings problems = { 0 };

	section_add(section, "host", span_of(INFERENCE_HOST), origin);
	for (struct span rest = span_of(rules), rule; span_next(&rest, ",", &rule);)
		section_add(section, "allow", rule, origin);
	return policy_compile(document, &problems);
}

void inference_configure(struct inference *inference, json_t *route)
{
	static struct range everywhere[] = { { { { 0 } }, 0 }, { { { [10] = 0xff, 0xff } }, 96 } };

	policy_free(&inference->endpoints);
	json_decref(inference->route);
	inference->route = route;
	inference->dialling =
		(struct egress_section){ "inference",
					 .private_ranges = { everywhere, COUNT(everywhere) } };
	if (url_parse(span_of(json_text(route, "url")), &inference->backend))
		inference->endpoints = endpoints_for(route);
}

static int set_model(struct flow *request, const char *model, struct error *err)
{
	struct span text = buffer_span(&request->body);
	json_error_t problem = { .text = "it is an array" };
	json_auto_t *body = json_loadb(text.data, text.length, JSON_ALLOW_NUL, &problem);

	if (!json_is_object(body))
		return fail(err, ERR_INVALID,
			    "the body of a request to " INFERENCE_HOST " is not a JSON object: %s",
			    problem.text);
	json_object_del(body, "model"); /* last, for a server that takes "Model" for the same key */
	json_put_text(body, "model", model);
	buffer_truncate(&request->body, 0);
	json_write(&request->body, body,
		   JSON_COMPACT | JSON_REAL_PRECISION(15)); /* 0.7 stays 0.7 */
	request->has_length = true;
	request->length = request->received = buffer_length(&request->body);
	return 0;
}

int inference_apply(const struct inference *inference, struct flow *request, struct mask *mask,
		    struct error *err)
{
	static const char *const the_callers[] = {
		"authorization", "x-api-key",           "api-key",
		"cookie",        "openai-organization", "openai-project"
	};
	const struct url *backend = &inference->backend;
	const char *key = json_text(inference->route, "key");
	struct span base = backend->rest, version;

	if (span_is(request->method, "POST") &&
	    set_model(request, json_text(inference->route, "model"), err) < 0)
		return -1;
	for (size_t i = 0; i < COUNT(the_callers); i++)
		headers_remove(&request->headers, the_callers[i]);

	auto_free char *bearer = xformat("Bearer %s", key);
	if (!is_anthropic(inference->route)) {
		flow_set_header(request, "Authorization", bearer);
	} else {
		flow_set_header(request, "x-api-key", key);
		if (headers_find(&request->headers, "anthropic-version", &version) == 0)
			flow_set_header(request, "anthropic-version", "2023-06-01");
	}
	if (strlen(key) >= REAL_KEY_LEAST)
		mask_add(mask, key);

	/* Any path in an OpenAI-style base URL stands for /v1. In an Anthropic one, only /v1. */
	base.length -= span_ends(base, "/");

	bool versioned = is_anthropic(inference->route) ? span_ends(base, "/v1") : base.length > 0;
	auto_free char *target =
		xformat("%.*s%.*s", SPAN_ARGS(base),
			SPAN_ARGS(span_after(request->target, versioned ? strlen("/v1") : 0)));
	uint16_t port = backend->port == (backend->secure ? 443 : 80) ? 0 : backend->port;
	request->target = flow_keep(request, span_of(target));
	request->authority = flow_keep(request, span_of(authority_text(&backend->host, port).text));
	return 0;
}
