#include "runtime/frontends/term/model.h"

#include "runtime/api/approvals.h"
#include "runtime/api/logs.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/fd.h"

enum {
	RECORDS_KEPT = 200,   /* of each sandbox, and as many denials */
	RECORDS_READ = 20000, /* of each at a time, so that a flood holds up no key */
};

/* The journal of a sandbox that has been seen awake. */
struct follower {
	char *name, *created;
	struct log_reader *reader;
	struct journal_records records, denials;
	bool is_listed;
	struct follower *next;
};

static void drop_unlisted(struct model *model)
{
	for (struct follower **link = &model->followers, *follower; (follower = *link);) {
		if (follower->is_listed) {
			follower->is_listed = false;
			link = &follower->next;
			continue;
		}
		*link = follower->next;
		logs_close(&follower->reader);
		journal_records_free(&follower->records);
		journal_records_free(&follower->denials);
		free(follower->name);
		free(follower->created);
		free(follower);
	}
}

static void keep(const struct follower *follower, struct journal_records *list,
		 const struct journal_record *record)
{
	struct journal_record copy = journal_record_from(record->object);

	copy.sandbox = follower->name;
	journal_records_add(list, copy, RECORDS_KEPT);
}

static int follow(struct model *model, const struct session *session, const struct sandbox_row *row,
		  struct error *err)
{
	const char *name = row->summary.name, *created = row->summary.created;
	auto_journal_record struct journal_record record = { 0 };
	struct follower *follower = model->followers;
	int got = 0;

	while (follower &&
	       (strcmp(follower->name, name) != 0 || strcmp(follower->created, created) != 0))
		follower = follower->next;
	if (!follower && !row->is_awake)
		return 0;
	if (!follower) {
		follower = xmalloc(sizeof(*follower));
		*follower = (struct follower){ xstrdup(name), xstrdup(created),
					       .next = model->followers };
		model->followers = follower;
		if (logs_open(session, LOG_EVERYTHING, &follower->reader, err) < 0)
			return -1;
	}
	follower->is_listed = true;
	for (int i = 0; i < RECORDS_READ && (got = logs_next(follower->reader, &record, err)) > 0;
	     i++) {
		keep(follower, &follower->records, &record);
		if (record.is_denial ||
		    json_is_true(json_object_get(record.object, "may_hold_denials")))
			keep(follower, &follower->denials, &record);
	}
	return got;
}

static int add_sandbox(struct model *model, const char *name, struct error *err)
{
	auto_session struct session *session = session_new(NULL);
	struct sandbox_row row = { 0 };

	if (session_find(session, name, err) < 0 ||
	    describe_summary(session, &model->arena, &row.summary, err) < 0)
		return is_shortage(err->code) ? -1 : 0; /* else it was deleted meanwhile */

	int awake = describe_activity(session, &row.used, &model->waiting, err);
	row.is_awake = awake > 0;
	*list_append(&model->arena, &model->sandboxes) = row;
	return awake < 0 ? -1 : follow(model, session, &row, err);
}

static int compare_rows(const void *first, const void *second)
{
	const struct sandbox_row *a = first, *b = second;

	return a->is_awake != b->is_awake ? b->is_awake - a->is_awake :
					    strcmp(a->summary.name, b->summary.name);
}

static int compare_times(const void *a, const void *b)
{
	return strcmp(((const struct journal_record *)a)->time,
		      ((const struct journal_record *)b)->time);
}

static void clear(struct model *model)
{
	journal_records_free(&model->waiting);
	arena_free(&model->arena);
	*model = (struct model){ .followers = model->followers };
}

int model_refresh(struct model *model, struct session *session, struct error *err)
{
	auto_strings struct strings names = { 0 };
	int result = session_list(session, &names, err);

	clear(model);
	for (size_t i = 0; result >= 0 && i < names.count; i++)
		result = add_sandbox(model, names.items[i], err);
	if (model->sandboxes.count > 1)
		qsort(model->sandboxes.items, model->sandboxes.count, sizeof(struct sandbox_row),
		      compare_rows);
	if (model->waiting.count > 1)
		qsort(model->waiting.items, model->waiting.count, sizeof(struct journal_record),
		      compare_times);
	approvals_add_rules(&model->waiting);
	drop_unlisted(model);
	return result < 0 ? -1 : 0;
}

void model_free(struct model *model)
{
	drop_unlisted(model);
	clear(model);
}

size_t model_find_sandbox(const struct model *model, const char *name)
{
	for (size_t i = 0; name && i < model->sandboxes.count; i++)
		if (strcmp(model->sandboxes.items[i].summary.name, name) == 0)
			return i;
	return model->sandboxes.count;
}

size_t model_find_request(const struct model *model, const char *id)
{
	for (size_t i = 0; id && i < model->waiting.count; i++)
		if (strcmp(model->waiting.items[i].id, id) == 0)
			return i;
	return model->waiting.count;
}

size_t model_records(const struct model *model, const char *name, bool denied_only,
		     const struct journal_record **latest, size_t most)
{
	size_t count = 0;

	for (const struct follower *each = model->followers; each; each = each->next) {
		const struct journal_records *list = denied_only ? &each->denials : &each->records;

		if (name && strcmp(each->name, name) != 0)
			continue;
		for (size_t i = list->count - smaller(list->count, most); i < list->count; i++) {
			size_t at = count;

			for (; at > 0 && compare_times(latest[at - 1], &list->items[i]) <= 0; at--)
				latest[at] = latest[at - 1];
			latest[at] = &list->items[i];
			count = smaller(count + 1, most);
		}
	}
	return count;
}
