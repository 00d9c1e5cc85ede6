#include "runtime/frontends/serve/creation.h"

#include "runtime/frontends/serve/descriptions.h"
#include "runtime/frontends/serve/fleet.h"
#include "runtime/lib/base/clock.h"

enum {
	TIMEOUT_DEFAULT = 300,
	TIMEOUT_MAX = 7 * 24 * 3600,
	FORKS_MAX = 100,
	TEXTS_BYTES_MAX = 64 * 1024,
	NAME_MAX_BYTES = 200
};

char *words_for_journal(const struct request *request)
{
	return xformat("%s: %s %.200s", request->key, request->in.method.data, request->path);
}

int read_timeout(const json_t *body, const char *member, json_t *terms, struct error *err)
{
	const json_t *given = json_object_get(body, member);
	double seconds = json_is_number(given)         ? json_number_value(given) :
			 given && !json_is_null(given) ? -1 :
							 TIMEOUT_DEFAULT;

	if (seconds < 0 || seconds > TIMEOUT_MAX)
		return fail(
			err, ERR_INVALID,
			"the %s is no number of seconds up to %d; give one, and extend it later",
			member, TIMEOUT_MAX);
	json_put_number(terms, "timeout", (uint64_t)seconds);
	json_put_number(terms, "ends", unix_milliseconds() + (uint64_t)(1000 * seconds));
	return 0;
}

static int refuse_unbuilt(const json_t *object, const char *members, struct error *err)
{
	for (struct span rest = span_of(members), word; span_next(&rest, " ", &word);) {
		auto_free char *name = span_dup(word);
		const json_t *value = json_object_get(object, name);

		if (json_object_size(value) + json_array_size(value) + json_string_length(value) >
		    0)
			return fail(err, ERR_INVALID,
				    "Cordon has no '%s'; leave it out, and have the operator put "
				    "secrets, proxies and mounts into a template",
				    name);
	}
	return 0;
}

int read_network(const struct request *request, const json_t *given, const char *template,
		 json_t *terms, struct error *err)
{
	const json_t *internet = json_object_get(request->body, "allow_internet_access");

	if (given && !json_is_null(given) && !json_is_object(given))
		return fail(err, ERR_INVALID,
			    "'network' is no object; give it allowOut and denyOut as members");
	if (internet && !json_is_null(internet) && !json_is_boolean(internet))
		return fail(err, ERR_INVALID,
			    "allow_internet_access is neither true nor false; give one, unquoted");

	const struct template *offered = templates_find(&request->server->templates, template, err);
	auto_policy struct policy *policy = NULL;
	json_t *network = must(json_pack(
		"{s:O*, s:O*, s:O*}", "allowOut", json_object_get(given, "allowOut"), "denyOut",
		json_object_get(given, "denyOut"), "allow_internet_access", internet));

	json_object_set_new(terms, "network", network);
	if (!offered || refuse_unbuilt(given, "rules egressProxy maskRequestHost", err) < 0)
		return -1;
	json_put_number(terms, "memory", offered->policy->limits.memory);
	return json_object_size(network) == 0 ? 0 : template_narrow(offered, network, &policy, err);
}

static int check_texts(const json_t *body, const char *member, struct error *err)
{
	json_t *texts = json_object_get(body, member), *value;
	bool are_texts = !texts || json_is_null(texts) || json_is_object(texts);
	size_t bytes = 0;
	const char *name;

	json_object_foreach(texts, name, value) {
		are_texts &= json_is_string(value) && *name &&
			     (strcmp(member, "envVars") != 0 || !strchr(name, '='));
		bytes += strlen(name) + json_string_length(value) + 1;
	}
	return are_texts && bytes <= TEXTS_BYTES_MAX ?
		       0 :
		       fail(err, ERR_INVALID,
			    "%s has to give names their texts, within 64 KiB; correct it", member);
}

/* A snapshot takes a place, and no memory. */
static int check_room(const struct request *request, uint64_t memory, struct error *err)
{
	const struct server *server = request->server;
	const struct key_row *key = keys_find(&server->keys, request->key);
	uint64_t count = 1, of_key = memory, of_all = memory;
	const struct served *served;

	LIST_FOREACH(served, &server->sandboxes, link) {
		bool is_keys = strcmp(json_text(served->terms, "key"), request->key) == 0;
		uint64_t bytes =
			served_is_snapshot(served) ? 0 : json_number(served->terms, "memory");

		count += is_keys;
		of_key += is_keys ? bytes : 0;
		of_all += bytes;
	}
	if (!key || count > key->sandboxes || (memory && of_key > key->memory))
		return fail(err, ERR_LIMIT,
			    "the key '%s' may have %zu sandboxes and snapshots, with %s of memory; "
			    "kill some, paused ones too",
			    request->key, key ? (size_t)key->sandboxes : 0,
			    size_text(key ? key->memory : 0).text);
	if (memory && server->budget && of_all > server->budget)
		return fail(err, ERR_UNAVAILABLE,
			    "the server is full; try again when other sandboxes have ended");
	return 0;
}

/* Those of one request, which is answered when the last is made. */
struct batch {
	struct request *request;
	json_t *results; /* NULL unless they are forks */
	size_t awaited;
};

static void conclude(struct batch *batch, const struct served *served, const struct error *failure)
{
	struct request *request = batch->request;

	if (batch->results)
		json_array_append_new(
			batch->results,
			served ? json_pack("{s:o}", "sandbox",
					   describe_served(served, request->key_hash)) :
				 json_pack("{s:{s:i, s:o}}", "error", "code",
					   call_status_of(failure), "message",
					   json_from_span(span_of(failure->text))));
	else if (served)
		request_reply(request, 201, describe_served(served, request->key_hash));
	else
		request_fail(request, failure);
	if (--batch->awaited > 0)
		return;
	if (batch->results)
		request_reply(request, 201, batch->results);
	request_release(&batch->request);
	free(batch);
}

static void on_made(void *context, const struct outcome *outcome)
{
	struct batch *batch = context;
	struct server *server = batch->request->server;
	struct served *served = registry_find_any(server, json_text(outcome->order, "id"));

	if (outcome->failure) {
		registry_remove(take_pointer(&served));
	} else {
		served->is_made = true;
		served_use_terms(served, json_incref(served->terms));
		server->created++;
		if (!*batch->request->sandbox)
			span_to_text(span_of(served->id), batch->request->sandbox,
				     sizeof(batch->request->sandbox));
	}
	conclude(batch, served, outcome->failure);
}

static struct batch *new_batch(struct request *request, json_t *results, size_t count)
{
	struct batch *batch = xmalloc(sizeof(*batch));

	*batch = (struct batch){ request_hold(request), results, count };
	return batch;
}

/* `from` may be NULL. */
static void make(struct batch *batch, const json_t *wanted, const struct served *from)
{
	struct request *request = batch->request;
	json_t *terms = must(json_deep_copy(wanted)), *variables = must(json_array()), *value;
	auto_free char *id = fleet_new_id(&request->server->fleet,
					  json_object_get(terms, "names") ? 't' : 's'),
		       *words = words_for_journal(request);
	const char *name;

	json_put_number(terms, "served", TERMS_VERSION);
	json_put_number(terms, "started", unix_milliseconds());
	json_put_text(terms, "key", request->key);
	json_put_text(terms, "secret", digest_random().hex);
	json_object_del(terms, "paused");
	json_object_foreach(json_object_get(request->body, "envVars"), name, value)
		json_array_append_new(
			variables,
			json_sprintf("%s=%s", name,
				     json_is_string(value) ? json_string_value(value) : ""));
	registry_add(request->server, id, terms);
	workers_submit(request->server->workers, request->key,
		       must(json_pack("{s:s, s:s, s:O, s:o, s:s*, s:s}", "do", "create", "id", id,
				      "terms", terms, "variables", variables, "from",
				      from ? from->id : NULL, "log", words)),
		       on_made, batch);
}

struct served *find_snapshot(const struct request *request, const char *which)
{
	struct served *served, *newest = NULL;

	LIST_FOREACH(served, &request->server->sandboxes, link) {
		const char *name = json_string_value(
			json_array_get(json_object_get(served->terms, "names"), 0));

		if (served_is_snapshot(served) && served->is_made && !served->is_leaving &&
		    strcmp(json_text(served->terms, "key"), request->key) == 0 &&
		    (strcmp(served->id, which) == 0 || (name && strcmp(name, which) == 0)) &&
		    (!newest ||
		     json_number(served->terms, "started") > json_number(newest->terms, "started")))
			newest = served;
	}
	return newest;
}

static int read_lifecycle(const struct request *request, json_t *terms, struct error *err)
{
	const json_t *body = request->body, *resumes = json_object_get(body, "autoResume"),
		     *is_public = json_object_get(json_object_get(body, "network"),
						  "allowPublicTraffic");

	json_put_text(terms, "on_timeout",
		      !json_is_true(json_object_get(body, "autoPause"))       ? "kill" :
		      json_is_false(json_object_get(body, "autoPauseMemory")) ? "stop" :
										"pause");
	json_object_set_new(terms, "resumes",
			    json_boolean(json_is_true(resumes) ||
					 json_is_true(json_object_get(resumes, "enabled"))));
	json_object_set_new(
		terms, "public",
		json_boolean(request->server->has_public_ports && !json_is_false(is_public)));
	if (json_is_true(is_public) && !request->server->has_public_ports)
		return fail(err, ERR_DENIED,
			    "this server has no public ports; send the traffic token, or have it "
			    "started with --public-ports");
	return read_timeout(body, "timeout", terms, err);
}

void create_from_template(struct request *request)
{
	const json_t *body = request->body;
	const char *given = *json_text(body, "templateID") ? json_text(body, "templateID") : "base";
	struct error err;
	const struct served *snapshot = templates_find(&request->server->templates, given, &err) ?
						NULL :
						find_snapshot(request, given);
	const char *template = snapshot ? json_text(snapshot->terms, "template") : given;
	json_auto_t *terms = must(json_pack("{s:s}", "template", template));

	json_object_update(json_member_object(terms, "metadata"),
			   json_object_get(body, "metadata"));
	if (refuse_unbuilt(body, "volumeMounts iam", &err) < 0 ||
	    check_texts(body, "metadata", &err) < 0 || check_texts(body, "envVars", &err) < 0 ||
	    read_lifecycle(request, terms, &err) < 0 ||
	    read_network(request, json_object_get(body, "network"), template, terms, &err) < 0 ||
	    check_room(request, json_number(terms, "memory"), &err) < 0 ||
	    (!snapshot && fleet_is_draining(&request->server->fleet) &&
	     fail(&err, ERR_UNAVAILABLE, "the server is draining; try another") < 0))
		(err.kind == ERR_NOT_FOUND || err.kind == ERR_UNAVAILABLE ?
			 fleet_pass_on :
			 request_fail)(request, &err);
	else
		make(new_batch(request, NULL, 1), terms, snapshot);
}

void create_forks(struct request *request, struct served *served)
{
	const json_t *given = json_object_get(request->body, "count");
	json_int_t count = given ? json_integer_value(given) : 1;
	json_auto_t *terms = must(json_copy(served->terms));
	struct error err;

	if ((count < 1 || count > FORKS_MAX) ?
		    fail(&err, ERR_INVALID, "the count is not from 1 to %d; give one that is",
			 FORKS_MAX) < 0 :
		    read_timeout(request->body, "timeout", terms, &err) < 0 ||
			    check_texts(request->body, "envVars", &err) < 0) {
		request_fail(request, &err);
		return;
	}

	struct batch *batch = new_batch(request, must(json_array()), (size_t)count);
	while (count-- > 0) {
		if (check_room(request, json_number(terms, "memory"), &err) < 0)
			conclude(batch, NULL, &err);
		else
			make(batch, terms, served);
	}
}

void create_snapshot(struct request *request, struct served *served)
{
	const char *name = json_text(request->body, "name");
	json_auto_t *terms = must(json_pack("{s:s, s:s, s:[s*]}", "template",
					    json_text(served->terms, "template"), "source",
					    served->id, "names", *name ? name : NULL));
	struct error err;

	json_object_del(request->body, "envVars");
	if (strlen(name) > NAME_MAX_BYTES)
		request_refuse(request, 400, "the name has over %d bytes; shorten it",
			       NAME_MAX_BYTES);
	else if (check_room(request, 0, &err) < 0)
		request_fail(request, &err);
	else
		make(new_batch(request, NULL, 1), terms, served);
}
