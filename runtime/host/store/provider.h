/*
 * Providers: named secrets that the store keeps, readable by its user alone.
 *
 *   providers/NAME.json   { "type", "value", "variables", "hosts", "headers", "url"? }
 *   inference.json        { "provider", "model" }
 */
#pragma once

#include "runtime/host/store/store.h"
#include "runtime/lib/base/json.h"

struct provider_type {
	const char *name;
	const char *variables, *hosts, *headers; /* separated by spaces */
	const char *url;                         /* of its model API, if it has one */
};

const struct provider_type *provider_type_find(const char *name, struct error *err);

/* Fails with the code ENOENT if there is none. */
int provider_read(const struct store *store, const char *name, json_t **ret_provider,
		  struct error *err);
int provider_write(const struct store *store, const char *name, const json_t *provider,
		   struct error *err);
int provider_remove(const struct store *store, const char *name, struct error *err);
void provider_list(const struct store *store, struct strings *names);

/* *ret_choice is NULL if none is set. */
int inference_read(const struct store *store, json_t **ret_choice, struct error *err);

/* NULL removes it. */
int inference_write(const struct store *store, const json_t *choice, struct error *err);
