#include "runtime/api/jobs.h"

#include <poll.h>
#include <unistd.h>

#include "runtime/api/internal/exec_ask.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/host/store/spool.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"

static void forget_record(struct job *job)
{
	strings_free(&job->argv);
	journal_records_free(&job->denials);
	json_decref(take_pointer(&job->object));
}

void job_free(struct job *job)
{
	forget_record(job);
	if (job->files)
		spool_close(job->files);
	free(take_pointer(&job->files));
}

static int read_record(struct job *job, struct error *err)
{
	static const char *const names[] = { "running", "exited", "lost" };
	/* This comes first, since the keeper completes the record before it lets go of the lock. */
	enum job_status unless_exited = spool_is_running(job->files) ? JOB_RUNNING : JOB_LOST;

	forget_record(job);
	job->id = job->files->id;
	job->object = must(json_pack("{s:I}", "id", (json_int_t)job->id));
	if (spool_read_record(job->files, job->object) < 0 && is_shortage(errno))
		return fail(err, errno, "cannot read job %u", job->id);
	job->status = json_object_get(job->object, "exit_code") ? JOB_EXITED : unless_exited;
	job->exit_code = (int)json_number(job->object, "exit_code");
	job->has_terminal = json_object_get(job->object, "terminal");
	job->timed_out = json_object_get(job->object, "timed_out");
	job->hint = json_text(job->object, "hint");
	job->error = json_text(job->object, "error");
	job->limit_detail = json_text(job->object, "limit_detail");
	json_to_strings(json_object_get(job->object, "argv"), &job->argv);
	journal_records_read(&job->denials, json_object_get(job->object, "denials"));
	json_put_text(job->object, "status", names[job->status]);
	return 0;
}

static int list_ids(const struct session *session, struct strings *ids, struct error *err)
{
	if (spool_list(session->sandbox.folder, ids) < 0 && is_shortage(errno))
		return fail(err, errno, "cannot list the jobs of '%s'", session_name(session));
	return 0;
}

static int open_job(const struct session *session, const char *id, struct job *job,
		    struct error *err)
{
	const char *name = session_name(session);

	job->files = xmalloc(sizeof(*job->files));
	*job->files = SPOOL_CLOSED;
	if (spool_open(session->sandbox.folder, id, job->files) == 0)
		return read_record(job, err);
	if (is_shortage(errno))
		return fail(err, errno, "cannot read job %s", id);
	return fail(err, ERR_NOT_FOUND, "'%s' has no job '%s'; see 'cordon job list %s'", name, id,
		    name);
}

int job_find(const struct session *session, const char *id, struct job *job, struct error *err)
{
	const char *name = session_name(session);
	auto_strings struct strings ids = { 0 };

	if (list_ids(session, &ids, err) < 0)
		return -1;
	if (ids.count == 0)
		return fail(err, ERR_NOT_FOUND,
			    "'%s' has no jobs; start one with 'cordon exec %s --detach'", name,
			    name);
	return open_job(session, id ? id : ids.items[ids.count - 1], job, err);
}

int job_find_terminal(const struct session *session, const char *id, struct job *job,
		      struct error *err)
{
	const char *name = session_name(session);
	auto_strings struct strings ids = { 0 };

	if (id ? job_find(session, id, job, err) < 0 : list_ids(session, &ids, err) < 0)
		return -1;
	for (size_t i = ids.count; i-- > 0 && !(job->has_terminal && job->status == JOB_RUNNING);) {
		auto_job struct job other = { 0 };

		if (open_job(session, ids.items[i], &other, err) < 0 && err->kind != ERR_NOT_FOUND)
			return -1;
		if (other.has_terminal && (!job->has_terminal || other.status == JOB_RUNNING)) {
			job_free(job);
			*job = other;
			other = (struct job){ 0 };
		}
	}
	if (job->has_terminal)
		return 0;
	if (id)
		return fail(
			err, ERR_INVALID,
			"job %s of '%s' has no terminal; use 'cordon job output %s %s --follow'",
			id, name, name, id);
	return fail(err, ERR_NOT_FOUND,
		    "'%s' has no job on a terminal; start one with 'cordon exec %s -d -t -- bash'",
		    name, name);
}

int job_refresh(const struct session *session, struct job *job, struct error *err)
{
	if (read_record(job, err) < 0)
		return -1;
	if (job->status == JOB_LOST)
		return fail(err, ERR_UNAVAILABLE,
			    "job %u was lost when the keeper of '%s' was killed; start it again",
			    job->id, session_name(session));
	return 0;
}

int jobs_each(const struct session *session, void (*take)(const struct job *job, void *context),
	      void *context, struct error *err)
{
	auto_strings struct strings ids = { 0 };

	if (list_ids(session, &ids, err) < 0)
		return -1;
	for (size_t i = 0; i < ids.count; i++) {
		auto_job struct job job = { 0 };

		if (open_job(session, ids.items[i], &job, err) == 0)
			take(&job, context);
		else if (err->kind != ERR_NOT_FOUND) /* else it was forgotten meanwhile */
			return -1;
	}
	return 0;
}

void attachment_close(struct attachment *attachment)
{
	close_fd(&attachment->terminal);
	close_fd(&attachment->news);
	buffer_free(&attachment->modes);
}

static int read_attachment(struct message *reply, struct attachment *attachment, struct error *err)
{
	if (reply->type != MSG_WATCHING) /* the job has ended */
		return 0;
	attachment->live_from = message_get_number(reply, UINT64_MAX);
	buffer_add_span(&attachment->modes, message_get_span(reply));
	attachment->news = message_take_fd(reply, FD_NEWS);
	attachment->terminal = message_take_optional_fd(reply, FD_STDIN);
	if (reply->malformed || reply->lost_fds)
		return fail(err, ERR_LIMIT, "cannot take the streams of job %u; raise 'ulimit -n'",
			    reply->id);
	return 0;
}

static int watch_job(struct session *session, const struct job *job, bool attaches,
		     struct attachment *attachment, struct error *err)
{
	auto_message struct message request = { .type = MSG_WATCH, .id = job->id }, reply = { 0 };

	message_put_number(&request, attaches);
	if (job->status == JOB_RUNNING && link_ask(session, false, &request, &reply, err) < 0)
		return -1;
	return read_attachment(&reply, attachment, err);
}

int job_attach(struct session *session, const struct job *job, struct attachment *attachment,
	       struct error *err)
{
	return watch_job(session, job, true, attachment, err);
}

int job_start_attached(struct session *session, const struct exec_request *request, struct job *job,
		       struct attachment *attachment, struct error *err)
{
	auto_message struct message reply = { 0 };

	if (exec_ask(session, request, TENDED_BY_KEEPER_AND_WATCHED, &reply, err) < 0 ||
	    read_attachment(&reply, attachment, err) < 0)
		return -1;

	auto_free char *id = xformat("%u", reply.id);
	return open_job(session, id, job, err);
}

bool job_take_news(const struct job *job, const struct attachment *attachment)
{
	char ignored[4096];

	if (read(attachment->news, ignored, sizeof(ignored)) != 0)
		return true;
	spool_await_end(job->files); /* a killed keeper's lock may outlast its pipe by a moment */
	return false;
}

uint64_t job_read(struct job *job, struct buffer *into)
{
	return spool_read(job->files, 0, into);
}

static int pass_output(struct job *job, const struct job_watch *watch, struct error *err)
{
	for (int i = 0; watch->take && i < SPOOL_OUTPUTS; i++) {
		auto_buffer struct buffer news = { 0 };
		uint64_t dropped = spool_read(job->files, i, &news);

		if (watch->take(watch->context, i, buffer_span(&news), dropped, err) < 0)
			return -1;
	}
	return 0;
}

int job_watch(struct session *session, struct job *job, const struct job_watch *watch,
	      struct error *err)
{
	auto_attachment struct attachment attachment = ATTACHMENT_NONE;
	uint64_t deadline = clock_milliseconds() + watch->timeout_ms;

	if (watch->waits && watch_job(session, job, false, &attachment, err) < 0)
		return -1;
	for (bool waits = attachment.news >= 0; waits;) {
		struct pollfd watched[] = { { attachment.news, POLLIN }, { watch->client } };
		uint64_t left = deadline - smaller(clock_milliseconds(), deadline);

		if (pass_output(job, watch, err) < 0)
			return -1;
		poll(watched, COUNT(watched), watch->timeout_ms ? (int)left : -1);
		waits = job_take_news(job, &attachment) && !watched[1].revents &&
			(left > 0 || !watch->timeout_ms);
	}
	return pass_output(job, watch, err) < 0 ? -1 : read_record(job, err);
}

int job_wait(struct session *session, struct job *job, uint64_t timeout_ms, struct error *err)
{
	if (job_watch(session, job, &(struct job_watch){ true, timeout_ms, -1 }, err) < 0)
		return -1;
	return job_refresh(session, job, err);
}

json_t *job_json_with_output(const struct job *job)
{
	json_t *object = must(json_copy(job->object));
	bool is_truncated = false;

	for (int i = 0; i < SPOOL_OUTPUTS; i++) {
		auto_buffer struct buffer kept = { 0 };
		bool was_cut = spool_read(job->files, i, &kept) > 0;

		/* A cut through the first character is no reason to call all of it binary. */
		for (int cut = 0; was_cut && cut < 3 && (*buffer_text(&kept) & 0xc0) == 0x80; cut++)
			buffer_consume(&kept, 1);
		json_put_bytes(object, i == 0 ? "stdout" : "stderr", buffer_span(&kept));
		is_truncated |= was_cut;
	}
	json_object_set_new(object, "truncated", json_boolean(is_truncated));
	return object;
}

int job_signal(struct session *session, const struct job *job, int signal, struct error *err)
{
	auto_message struct message request = { .type = MSG_SIGNAL_JOB, .id = job->id },
				    reply = { 0 };

	message_put_number(&request, (uint64_t)signal);

	int running = link_ask(session, false, &request, &reply, err);
	if (running == 0)
		return fail(err, ERR_UNAVAILABLE, "job %u ended when '%s' stopped", job->id,
			    session_name(session));
	return running < 0 ? -1 : 0;
}
