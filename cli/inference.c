/* inference set, get and delete. */
#include "cli/command.h"
#include "cli/output.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/live.h"
#include "runtime/host/store/provider.h"

static int get(struct arguments *arguments, struct session *session, struct error *err)
{
	json_auto_t *route = NULL, *provider = NULL;

	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (session_open_store(session, err) < 0 ||
	    inference_read(&session->store, &route, err) < 0)
		return FAILED;
	if (!route)
		return fail(err, 0, "no backend is set; use 'cordon inference set'");
	if (provider_read(&session->store, json_text(route, "provider"), &provider, err) < 0)
		return FAILED;
	json_put_text(route, "url", json_text(provider, "url"));
	if (arguments->json)
		output_json(take_pointer(&route));
	else
		output_line("https://inference.local leads to %s, as %s, with the model %s",
			    json_text(route, "url"), json_text(route, "provider"),
			    json_text(route, "model"));
	return 0;
}

const struct subcommand inference_get_command = {
	.name = "inference get",
	.usage = "[--json]",
	.summary = "Show where https://inference.local leads",
	.examples = "cordon inference get",
	.run = get,
};

static int set(struct arguments *arguments, struct session *session, struct error *err)
{
	const char *name = option_value(arguments, OPTION_PROVIDER),
		   *model = option_value(arguments, OPTION_MODEL);
	json_auto_t *route = must(json_object()), *provider = NULL;

	if (arguments->values[OPTION_PROVIDER].count != 1 || !model ||
	    arguments_left(arguments) > 0)
		return misuse(err, "give one --provider, and --model");
	if (session_open_store(session, err) < 0 ||
	    provider_read(&session->store, name, &provider, err) < 0)
		return FAILED;
	if (!*json_text(provider, "url"))
		return fail(err, 0,
			    "'%s' has no model API; use a provider of type openai or anthropic, or "
			    "one with --url",
			    name);
	json_put_text(route, "provider", name);
	json_put_text(route, "model", model);
	if (inference_write(&session->store, route, err) < 0 ||
	    live_refresh(session, NULL, err) < 0)
		return FAILED;
	return get(arguments, session, err);
}

const struct subcommand inference_set_command = {
	.name = "inference set",
	.usage = "--provider NAME --model MODEL",
	.summary = "Route https://inference.local to a model, for every sandbox",
	.details = "The provider's key and the model replace whatever a request names. A policy "
		   "opts out\n"
		   "with 'inference = no' under [network].",
	.examples = "cordon inference set --provider local --model llama3",
	.options = TAKES(PROVIDER) | TAKES(MODEL),
	.run = set,
};

static int erase(struct arguments *arguments, struct session *session, struct error *err)
{
	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (session_open_store(session, err) < 0 ||
	    inference_write(&session->store, NULL, err) < 0 || live_refresh(session, NULL, err) < 0)
		return FAILED;
	if (arguments->json)
		output_json_member("deleted", json_true());
	return 0;
}

const struct subcommand inference_delete_command = {
	.name = "inference delete",
	.usage = "",
	.summary = "Close https://inference.local",
	.examples = "cordon inference delete",
	.run = erase,
};
