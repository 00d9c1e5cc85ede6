#include "runtime/api/logs.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/api/internal/handle.h"
#include "runtime/api/sandboxes.h"
#include "runtime/host/store/journal_reader.h"
#include "runtime/lib/base/fd.h"

enum { FOLLOW_INTERVAL_MS = 100 };

/* One journal. */
struct source {
	char *name;  /* of its sandbox; NULL for a file */
	ino_t inode; /* of that sandbox's folder */
	struct journal_reader files;
	struct journal_records backlog; /* what was read to find the last so many */
	size_t backlog_at;
	json_t *ahead;
	bool is_drained;
	unsigned rounds_unlisted;
	struct source *next;
};

struct log_reader {
	struct log_filter filter;
	struct source *sources; /* none while the sandbox is not made */
	bool reads_all, is_deleted;
};

static bool is_selected(const struct log_filter *filter, const struct journal_record *record)
{
	if (strcmp(record->time, filter->since.text) < 0 ||
	    (filter->sandbox && strcmp(filter->sandbox, record->sandbox) != 0))
		return false;
	if (record->is_loss)
		return !filter->denied_only ||
		       json_is_true(json_object_get(record->object, "may_hold_denials"));
	return (record->is_denial || !filter->denied_only) &&
	       !(record->is_traffic ? filter->without_traffic : filter->without_actions);
}

static json_t *read_selected(struct source *source, const struct log_filter *filter)
{
	for (json_t *next; (next = journal_next(&source->files)); json_decref(next)) {
		if (!*json_text(next, "sandbox")) /* as in the first release */
			json_put_text(next, "sandbox", source->name);

		auto_journal_record struct journal_record record = journal_record_from(next);
		if (is_selected(filter, &record))
			return next;
	}
	return NULL;
}

static int check_source(const struct source *source, struct error *err)
{
	return source->files.shortage ?
		       fail(err, source->files.shortage, "cannot read the journal") :
		       0;
}

/* Takes the source. */
static int add_source(struct log_reader *reader, struct source *source, uint64_t last,
		      struct error *err)
{
	source->next = reader->sources;
	reader->sources = source;
	for (json_t *next; last != UINT64_MAX && (next = read_selected(source, &reader->filter));
	     json_decref(next))
		if (last > 0)
			journal_records_add(&source->backlog, journal_record_from(next), last);
	source->backlog_at = source->backlog.count - smaller(source->backlog.count, last);
	return check_source(source, err);
}

static void drop_source(struct source **link)
{
	auto_free struct source *source = *link;

	*link = source->next;
	journal_reader_close(&source->files);
	close_fd(&source->files.folder);
	journal_records_free(&source->backlog);
	json_decref(source->ahead);
	free(source->name);
}

/* Adds the session's sandbox, unless it is not made or is being read already. */
static int attach(const struct session *session, struct log_reader *reader, uint64_t last,
		  struct error *err)
{
	struct source *source = reader->sources;
	struct stat status;

	if (!session_is_made(session))
		return 0;

	/* A dup would share the folder's locks. */
	auto_fd int folder = openat(session->sandbox.folder, ".", O_PATH | O_CLOEXEC);
	if (folder < 0 || fstat(folder, &status) < 0)
		return fail(err, errno, "cannot read the journal");
	while (source && source->inode != status.st_ino)
		source = source->next;
	if (source) {
		source->rounds_unlisted = 0;
		return 0;
	}

	/* In this order, since a keeper stores its "seq" before it ceases to be running. */
	uint64_t written = journal_written_seq(folder);
	int state = sandbox_state(&session->sandbox, err);
	if (state < 0)
		return -1;
	source = xmalloc(sizeof(*source));
	*source = (struct source){ xstrdup(session_name(session)), status.st_ino };
	journal_reader_open(&source->files, take_fd(&folder));
	if (state == SANDBOX_STOPPED && written > source->files.stored)
		source->files.abandoned_at = written;
	return add_source(reader, source, last, err);
}

/* One that has been deleted is read once more, for its last records. */
static int attach_all(struct session *session, struct log_reader *reader, uint64_t last,
		      struct error *err)
{
	auto_strings struct strings names = { 0 };

	for (struct source **link = &reader->sources; *link;)
		if ((*link)->rounds_unlisted++ > 0)
			drop_source(link);
		else
			link = &(*link)->next;
	if (session_list(session, &names, err) < 0)
		return -1;
	for (size_t i = 0; i < names.count; i++) {
		auto_session struct session *one = session_new(NULL);

		if (session_find(one, names.items[i], err) < 0 ? is_shortage(err->code) :
								 attach(one, reader, last, err) < 0)
			return -1;
	}
	return 0;
}

static struct log_reader *new_reader(struct log_filter filter)
{
	struct log_reader *reader = xmalloc(sizeof(*reader));

	*reader = (struct log_reader){ filter };
	return reader;
}

int logs_open(const struct session *session, struct log_filter filter,
	      struct log_reader **ret_reader, struct error *err)
{
	auto_log_reader struct log_reader *reader = new_reader(filter);

	if (attach(session, reader, filter.last, err) < 0)
		return -1;
	*ret_reader = take_pointer(&reader);
	return 0;
}

int logs_open_all(struct session *session, struct log_filter filter, struct log_reader **ret_reader,
		  struct error *err)
{
	auto_log_reader struct log_reader *reader = new_reader(filter);

	reader->reads_all = true;
	if (attach_all(session, reader, filter.last, err) < 0)
		return -1;
	*ret_reader = take_pointer(&reader);
	return 0;
}

int logs_open_file(const char *path, struct log_filter filter, struct log_reader **ret_reader,
		   struct error *err)
{
	auto_log_reader struct log_reader *reader = new_reader(filter);
	auto_fd int file = open(path, O_RDONLY | O_CLOEXEC);
	char first = '{';

	if (file < 0 || (pread(file, &first, 1, 0) < 0 && errno != ESPIPE))
		return fail(err, errno, "cannot read '%s'", path);
	if (first != '{')
		return fail(err, ERR_INVALID,
			    "'%s' does not start with a record; give a file that [audit] or 'logs "
			    "--json' has written",
			    path);

	struct source *source = xcalloc(1, sizeof(*source));
	journal_reader_open_file(&source->files, take_fd(&file));
	if (add_source(reader, source, filter.last, err) < 0)
		return -1;
	*ret_reader = take_pointer(&reader);
	return 0;
}

void logs_close(struct log_reader **variable)
{
	auto_free struct log_reader *reader = take_pointer(variable);

	while (reader && reader->sources)
		drop_source(&reader->sources);
}

static int read_ahead(struct source *source, const struct log_filter *filter, struct error *err)
{
	if (source->ahead || source->is_drained)
		return 0;
	source->ahead = source->backlog_at < source->backlog.count ?
				json_incref(source->backlog.items[source->backlog_at++].object) :
				read_selected(source, filter);
	source->is_drained = !source->ahead;
	return check_source(source, err);
}

int logs_next(struct log_reader *reader, struct journal_record *record, struct error *err)
{
	struct source *earliest = NULL;

	for (struct source *source = reader->sources; source; source = source->next) {
		if (read_ahead(source, &reader->filter, err) < 0)
			return -1;
		if (source->ahead && (!earliest || strcmp(json_text(source->ahead, "time"),
							  json_text(earliest->ahead, "time")) < 0))
			earliest = source;
	}
	for (struct source *source = reader->sources; source && !earliest; source = source->next)
		source->is_drained = false;
	if (!earliest)
		return 0;

	json_auto_t *next = take_pointer(&earliest->ahead);
	journal_record_free(record);
	*record = journal_record_from(next);
	return 1;
}

bool logs_have_named(const struct log_reader *reader, const char *sandbox)
{
	return reader->sources && json_object_get(reader->sources->files.passed, sandbox);
}

int logs_wait(struct session *session, struct log_reader *reader, int client, struct error *err)
{
	if (reader->is_deleted || poll(&(struct pollfd){ .fd = client }, 1, FOLLOW_INTERVAL_MS) > 0)
		return 0;
	if (reader->reads_all)
		return attach_all(session, reader, UINT64_MAX, err) < 0 ? -1 : 1;
	if (reader->sources) {
		reader->is_deleted = reader->sources->name &&
				     !sandbox_exists(&session->store, &session->sandbox);
		return 1;
	}

	auto_free char *name = xstrdup(session_name(session));
	return session_find(session, name, err) < 0 ||
			       attach(session, reader, reader->filter.last, err) < 0 ?
		       -1 :
		       1;
}
