#include "runtime/api/inference.h"

#include "runtime/api/internal/running.h"
#include "runtime/host/store/provider.h"

int inference_get(struct session *session, struct inference_route *route, struct arena *arena,
		  struct error *err)
{
	struct provider provider;

	if (session_open_store(session, err) < 0 ||
	    inference_read(&session->store, route, arena, err) < 0)
		return -1;
	if (!*route->provider)
		return fail(err, ERR_NOT_FOUND, "no backend is set; use 'cordon inference set'");
	if (provider_read(&session->store, route->provider, &provider, arena, err) < 0)
		return -1;
	route->url = provider.url;
	return 0;
}

int inference_set(struct session *session, const char *provider, const char *model,
		  struct error *err)
{
	struct inference_route route = { provider, model };
	auto_arena struct arena arena = { 0 };
	struct provider chosen;

	if (session_open_store(session, err) < 0 ||
	    (provider && provider_read(&session->store, provider, &chosen, &arena, err) < 0))
		return -1;
	if (provider && !*chosen.url)
		return fail(err, ERR_INVALID,
			    "'%s' has no model API; use a provider of type openai or anthropic, or "
			    "one with --url",
			    provider);
	if (inference_write(&session->store, provider ? &route : NULL, err) < 0)
		return -1;
	return running_refresh_secrets(session, NULL, err);
}
