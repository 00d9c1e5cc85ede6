#include "runtime/frontends/term/model.h"

#include <fcntl.h>
#include <string.h>

#include "runtime/api/describe.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/sandboxes.h"
#include "runtime/api/timeline.h"
#include "runtime/host/store/usage.h"
#include "runtime/lib/base/fd.h"

/* The journal of a sandbox that has been seen awake. */
struct follower {
	char *name, *created;
	int folder;
	struct journal_reader reader;
	json_t *records, *denials;
	bool is_listed;
	struct follower *next;
};

static struct follower *find_follower(const struct board *board, const json_t *sandbox)
{
	struct follower *follower = board->followers;

	while (follower && (strcmp(follower->name, json_text(sandbox, "name")) != 0 ||
			    strcmp(follower->created, json_text(sandbox, "created")) != 0))
		follower = follower->next;
	return follower;
}

static struct follower *add_follower(struct board *board, const json_t *sandbox, int folder)
{
	struct follower *follower = xcalloc(1, sizeof(*follower));

	*follower = (struct follower){
		.name = xstrdup(json_text(sandbox, "name")),
		.created = xstrdup(json_text(sandbox, "created")),
		.folder = openat(folder, ".", O_PATH | O_CLOEXEC), /* a dup would share its locks */
		.records = must(json_array()),
		.denials = must(json_array()),
		.next = board->followers,
	};
	journal_reader_open(&follower->reader, follower->folder);
	return board->followers = follower;
}

static void drop_unlisted(struct board *board)
{
	for (struct follower **link = &board->followers, *follower; (follower = *link);) {
		if (follower->is_listed) {
			follower->is_listed = false;
			link = &follower->next;
			continue;
		}
		*link = follower->next;
		journal_reader_close(&follower->reader);
		close_fd(&follower->folder);
		json_decref(follower->records);
		json_decref(follower->denials);
		free(follower->name);
		free(follower->created);
		free(follower);
	}
}

static void keep(json_t *records, json_t *record)
{
	json_array_append(records, record);
	if (json_array_size(records) > BOARD_RECORDS_KEPT)
		json_array_remove(records, 0);
}

static void catch_up(struct follower *follower, size_t most)
{
	for (json_t *next; most > 0 && (next = journal_next(&follower->reader)); most--) {
		json_auto_t *record = next;

		json_put_text(record, "sandbox", follower->name);
		keep(follower->records, record);
		if (timeline_is_denial(record))
			keep(follower->denials, record);
	}
}

/* Adds `items` to an array that is in order of time, and keeps its last `most`. */
static void merge(json_t *into, const json_t *items, size_t most)
{
	json_t *item;
	size_t index;

	json_array_foreach(items, index, item) {
		size_t at = json_array_size(into);

		while (at > 0 && strcmp(json_text(json_array_get(into, at - 1), "time"),
					json_text(item, "time")) > 0)
			at--;
		json_array_insert(into, at, item);
		if (json_array_size(into) > most)
			json_array_remove(into, 0);
	}
}

/* Returns whether it is awake. Asking its keeper also brings the meter up to date. */
static bool look_at(struct board *board, struct session *session, json_t *sandbox)
{
	struct follower *follower = find_follower(board, sandbox);
	json_auto_t *state = NULL;
	struct error ignored; /* it has just stopped */

	if (!session_is_made(session))
		return false;
	describe_state(session, &state, NULL, &ignored);
	merge(board->waiting, json_object_get(state, "approvals"), SIZE_MAX);

	struct usage usage = usage_read(session->sandbox.folder);
	usage_put(sandbox, &usage);
	if (state && !follower)
		follower = add_follower(board, sandbox, session->sandbox.folder);
	if (follower) {
		follower->is_listed = true;
		catch_up(follower, BOARD_RECORDS_READ);
	}
	return state;
}

int board_refresh(struct board *board, struct session *session, struct error *err)
{
	auto_strings struct strings names = { 0 };
	json_auto_t *asleep = must(json_array());

	if (session_list(session, &names, err) < 0)
		return -1;
	json_decref(board->sandboxes);
	json_decref(board->waiting);
	board->sandboxes = must(json_array());
	board->waiting = must(json_array());
	for (size_t i = 0; i < names.count; i++) {
		auto_session struct session *one = session_new(NULL);
		json_auto_t *sandbox = NULL;
		struct error ignored; /* it was deleted meanwhile */

		if (session_find(one, names.items[i], &ignored) == 0 &&
		    describe_sandbox(one, &sandbox, &ignored) == 0)
			json_array_append(look_at(board, one, sandbox) ? board->sandboxes : asleep,
					  sandbox);
	}
	json_array_extend(board->sandboxes, asleep);
	drop_unlisted(board);
	return 0;
}

json_t *board_records(const struct board *board, const char *name, bool denied_only, size_t most)
{
	json_t *records = must(json_array());

	for (const struct follower *each = board->followers; each; each = each->next)
		if (!name || strcmp(each->name, name) == 0)
			merge(records, denied_only ? each->denials : each->records, most);
	return records;
}

void board_free(struct board *board)
{
	drop_unlisted(board);
	json_decref(board->sandboxes);
	json_decref(board->waiting);
}
