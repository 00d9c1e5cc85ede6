#include "runtime/api/logs.h"

#include <fcntl.h>
#include <poll.h>

#include "runtime/api/internal/handle.h"
#include "runtime/api/sandboxes.h"
#include "runtime/host/store/journal.h"
#include "runtime/lib/base/fd.h"

enum { FOLLOW_INTERVAL_MS = 100 };

struct log_reader {
	struct log_filter filter;
	struct journal_reader files;    /* its folder is -1 while the sandbox is not made */
	struct journal_records backlog; /* what was read to find the last so many */
	size_t backlog_at;
	bool is_deleted;
};

static int read_selected(struct log_reader *reader, struct journal_record *record,
			 struct error *err)
{
	const struct log_filter *filter = &reader->filter;

	for (json_t *next; reader->files.folder >= 0 && (next = journal_next(&reader->files));) {
		journal_record_free(record);
		*record = journal_record_from(next);
		json_decref(next);
		if (strcmp(record->time, filter->since.text) >= 0 &&
		    (record->is_denial || !filter->denied_only) &&
		    !(*record->decision ? filter->without_traffic : filter->without_actions))
			return 1;
	}
	return reader->files.shortage ?
		       fail(err, reader->files.shortage, "cannot read the journal") :
		       0;
}

static int attach(const struct session *session, struct log_reader *reader, struct error *err)
{
	auto_journal_record struct journal_record record = { 0 };
	uint64_t last = reader->filter.last;
	int got = 0;

	if (!session_is_made(session))
		return 0;

	/* A dup would share the folder's locks. */
	int folder = openat(session->sandbox.folder, ".", O_PATH | O_CLOEXEC);
	if (folder < 0)
		return fail(err, errno, "cannot read the journal");
	journal_reader_open(&reader->files, folder);
	while (last != UINT64_MAX && (got = read_selected(reader, &record, err)) > 0)
		if (last > 0)
			journal_records_add(&reader->backlog, journal_record_from(record.object),
					    last);
	reader->backlog_at = reader->backlog.count - smaller(reader->backlog.count, last);
	return got;
}

int logs_open(const struct session *session, struct log_filter filter,
	      struct log_reader **ret_reader, struct error *err)
{
	auto_log_reader struct log_reader *reader = xmalloc(sizeof(*reader));

	*reader = (struct log_reader){ filter, .files.folder = -1 };
	if (attach(session, reader, err) < 0)
		return -1;
	*ret_reader = take_pointer(&reader);
	return 0;
}

void logs_close(struct log_reader **variable)
{
	auto_free struct log_reader *reader = take_pointer(variable);

	if (!reader || reader->files.folder < 0)
		return;
	journal_reader_close(&reader->files);
	close_fd(&reader->files.folder);
	journal_records_free(&reader->backlog);
}

int logs_next(struct log_reader *reader, struct journal_record *record, struct error *err)
{
	if (reader->backlog_at == reader->backlog.count)
		return read_selected(reader, record, err);
	journal_record_free(record);
	*record = journal_record_from(reader->backlog.items[reader->backlog_at++].object);
	return 1;
}

int logs_wait(struct session *session, struct log_reader *reader, int client, struct error *err)
{
	if (reader->is_deleted || poll(&(struct pollfd){ .fd = client }, 1, FOLLOW_INTERVAL_MS) > 0)
		return 0;
	if (reader->files.folder >= 0) {
		reader->is_deleted = !sandbox_exists(&session->store, &session->sandbox);
		return 1;
	}

	auto_free char *name = xstrdup(session_name(session));
	return session_find(session, name, err) < 0 || attach(session, reader, err) < 0 ? -1 : 1;
}
