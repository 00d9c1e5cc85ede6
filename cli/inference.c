/* inference set, update, get and delete. */
#include "runtime/api/inference.h"
#include "cli/command.h"
#include "cli/output.h"

static int get(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct inference_route route;

	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (inference_get(session, &route, &arena, err) < 0)
		return FAILED;
	if (arguments->json)
		output_json(must(json_pack("{s:s, s:s, s:s*}", "provider", route.provider, "model",
					   route.model, "url", *route.url ? route.url : NULL)));
	else
		output_line("https://inference.local leads to %s, as %s, with the model %s",
			    route.url, route.provider, route.model);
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

	if (arguments->values[OPTION_PROVIDER].count != 1 || !model ||
	    arguments_left(arguments) > 0)
		return misuse(err, "give one --provider, and --model");
	return inference_set(session, name, model, err) < 0 ? FAILED : get(arguments, session, err);
}

const struct subcommand inference_set_command = {
	.name = "inference set",
	.usage = "--provider NAME --model MODEL",
	.summary = "Route https://inference.local to a model, for every sandbox",
	.details = "The provider's key and the model replace whatever a request names. A policy "
		   "opts out\n"
		   "with 'inference = no' under [network].",
	.examples = "cordon inference set --provider local --model llama3",
	.options = TAKES(PROVIDER) | TAKES(MODEL) | TAKES(NO_VERIFY),
	.run = set,
};

static int update(struct arguments *arguments, struct session *session, struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct inference_route route;

	if (!option_value(arguments, OPTION_PROVIDER) && !option_value(arguments, OPTION_MODEL))
		return misuse(err, "give --provider, --model or both");
	if (inference_get(session, &route, &arena, err) < 0)
		return FAILED;
	if (!option_value(arguments, OPTION_PROVIDER))
		strings_add(&arguments->values[OPTION_PROVIDER], route.provider);
	if (!option_value(arguments, OPTION_MODEL))
		strings_add(&arguments->values[OPTION_MODEL], route.model);
	return set(arguments, session, err);
}

const struct subcommand inference_update_command = {
	.name = "inference update",
	.usage = "[--provider NAME] [--model MODEL]",
	.summary = "Change the provider or the model of https://inference.local",
	.examples = "cordon inference update --model llama3.1",
	.options = TAKES(PROVIDER) | TAKES(MODEL) | TAKES(NO_VERIFY),
	.run = update,
};

static int erase(struct arguments *arguments, struct session *session, struct error *err)
{
	if (command_check_end(arguments, err) < 0)
		return MISUSED;
	if (inference_set(session, NULL, NULL, err) < 0)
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
