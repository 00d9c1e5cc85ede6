/* Providers: secrets that Cordon stores by name. A result lies in `arena`, and has no value. */
#pragma once

#include "runtime/api/session.h"
#include "runtime/lib/wire/provider.h"

/* What a new provider of that type starts out as; profiles/tables/providers.ini has them. */
const struct provider *provider_type_find(const char *name, struct arena *arena, struct error *err);

/* What is left zero stays as it is. */
struct provider_change {
	const struct provider *type;  /* for a new provider, and only for one */
	const char *variable, *value; /* without a value, the user's variable holds it */
	bool from_existing;           /* one of the type's usual variables holds it */
	const char *url;
	struct strings hosts, headers;
};

/*
 * Creates or updates a provider. A change that is incomplete or malformed fails with the code
 * EINVAL. *stored is filled in once it is stored, even if a running sandbox then fails to take it
 * up.
 */
int providers_store(struct session *session, const char *name, const struct provider_change *change,
		    struct provider *stored, struct arena *arena, struct error *err);

LIST_TYPE(providers, struct provider);

int providers_list(struct session *session, struct providers *providers, struct arena *arena,
		   struct error *err);
int providers_get(struct session *session, const char *name, struct provider *provider,
		  struct arena *arena, struct error *err);
int providers_delete(struct session *session, const char *name, struct error *err);

/* Replaces *policy by one that has a [secret] for each variable of each named provider. */
int providers_attach(struct session *session, const struct strings *names, struct policy **policy,
		     struct error *err);
