#include "runtime/frontends/serve/registry.h"

#include <errno.h>

#include "runtime/api/ownership.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"

enum { RETRY_MS = 5000 };

struct served *registry_find_any(const struct server *server, const char *id)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a JSON object serves as the hash table */
	return (struct served *)(intptr_t)json_integer_value(json_object_get(server->by_id, id));
}

struct served *registry_find(const struct server *server, const char *id)
{
	struct served *served = registry_find_any(server, id);

	return served && served->is_made && !served->is_leaving ? served : NULL;
}

struct served *registry_add(struct server *server, const char *id, json_t *terms)
{
	struct served *served = xmalloc(sizeof(*served));

	*served = (struct served){ xstrdup(id), server, terms };
	json_object_set_new(server->by_id, id, json_integer((intptr_t)served));
	LIST_INSERT_HEAD(&server->sandboxes, served, link);
	return served;
}

void registry_remove(struct served *served)
{
	json_object_del(served->server->by_id, served->id);
	LIST_REMOVE(served, link);
	event_drop(&served->end);
	json_decref(served->terms);
	free(served->id);
	free(served);
}

bool served_is_paused(const struct served *served)
{
	return json_is_true(json_object_get(served->terms, "paused"));
}

bool served_is_snapshot(const struct served *served)
{
	return json_object_get(served->terms, "names");
}

struct digest served_token(const struct served *served, const char *key_hash)
{
	return digest_keyed(json_text(served->terms, "secret"), key_hash);
}

static void on_end(int fd, short what, void *argument)
{
	struct served *served = argument;
	const char *action = json_text(served->terms, "on_timeout");

	if (strcmp(action, "kill") == 0)
		served_delete(served, "its timeout is over", NULL, NULL);
	else
		served_change(served, json_pack("{s:b}", "paused", true), action,
			      "its timeout is over", NULL, NULL);
}

static void await_end(struct served *served, uint64_t least_ms)
{
	uint64_t ends = json_number(served->terms, "ends"),
		 left = ends - smaller(unix_milliseconds(), ends);

	event_drop(&served->end);
	if (!served_is_paused(served) && !served_is_snapshot(served) && !served->is_leaving)
		event_after(served->server->loop, &served->end, left > least_ms ? left : least_ms,
			    on_end, served);
}

void served_use_terms(struct served *served, json_t *terms)
{
	json_decref(served->terms);
	served->terms = terms;
	await_end(served, 0);
}

struct changing {
	struct server *server;
	json_t *before; /* NULL for a deletion */
	order_done *done;
	void *context;
};

static void on_changed(void *context, const struct outcome *outcome)
{
	auto_free struct changing *changing = context;
	struct served *served =
		registry_find_any(changing->server, json_text(outcome->order, "id"));
	json_auto_t *before = changing->before;

	if (served && !before && (!outcome->failure || outcome->failure->kind == ERR_NOT_FOUND)) {
		registry_remove(served);
	} else if (served && outcome->failure) {
		if (!before)
			served->is_leaving = false;
		else if (served->terms == json_object_get(outcome->order, "terms"))
			served_use_terms(served, json_incref(before));
		await_end(served, RETRY_MS);
	}
	if (changing->done)
		changing->done(changing->context, outcome);
}

static void submit(struct served *served, json_t *order, const char *log, struct changing wanted)
{
	struct changing *changing = xmalloc(sizeof(*changing));

	*changing = wanted;
	json_put_text(order, "id", served->id);
	json_put_text(order, "log", log);
	workers_submit(served->server->workers, json_text(served->terms, "key"), order, on_changed,
		       changing);
}

void served_change(struct served *served, json_t *changes, const char *then, const char *log,
		   order_done *done, void *context)
{
	json_t *before = json_incref(served->terms), *terms = must(json_copy(before));

	json_object_update_new(terms, must(changes));
	served_use_terms(served, terms);
	submit(served,
	       must(json_pack("{s:s, s:O, s:s}", "do", "change", "terms", terms, "then", then)),
	       log, (struct changing){ served->server, before, done, context });
}

void served_delete(struct served *served, const char *log, order_done *done, void *context)
{
	served->is_leaving = true;
	event_drop(&served->end);
	submit(served, must(json_pack("{s:s}", "do", "delete")), log,
	       (struct changing){ served->server, NULL, done, context });
}

static int load_one(struct server *server, const char *name, struct error *err)
{
	auto_session struct session *session = session_new(NULL);
	auto_buffer struct buffer text = { 0 };

	if (session_find(session, name, err) < 0 || ownership_read_terms(session, &text, err) < 0)
		return is_shortage(err->code) ? -1 : 0;

	json_auto_t *terms = json_loads(buffer_text(&text), 0, NULL);
	if (json_number(terms, "served") > TERMS_VERSION)
		return fail(err, ERR_UNAVAILABLE,
			    "'%s' was served by a newer Cordon; upgrade this one", name);
	if (json_number(terms, "served") == TERMS_VERSION && *json_text(terms, "secret")) {
		struct served *served = registry_add(server, name, NULL);

		served->is_made = true;
		served_use_terms(served, json_incref(terms));
	}
	return 0;
}

int registry_load(struct server *server, struct error *err)
{
	auto_session struct session *session = session_new(NULL);
	auto_strings struct strings names = { 0 };
	int result = session_list(session, &names, err);

	for (size_t i = 0; result == 0 && i < names.count; i++)
		result = load_one(server, names.items[i], err);
	return result;
}

void registry_review(struct server *server)
{
	auto_session struct session *session = session_new(NULL);
	auto_strings struct strings names = { 0 };
	struct error ignored;

	if (LIST_EMPTY(&server->sandboxes) || session_list(session, &names, &ignored) < 0)
		return;
	for (struct served *served = LIST_FIRST(&server->sandboxes), *next; served; served = next) {
		next = LIST_NEXT(served, link);
		if (served->is_made && !served->is_leaving &&
		    strcmp(strings_first_from(&names, served->id), served->id) != 0)
			registry_remove(served);
	}
}
