#include "runtime/api/jobs.h"

#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/protocol.h"

json_t *jobs_list(const struct session *session)
{
	auto_strings struct strings ids = { 0 };
	json_t *jobs = must(json_array());

	spool_list(session->sandbox.folder, &ids);
	for (size_t i = 0; i < ids.count; i++) {
		auto_spool struct spool job = SPOOL_CLOSED;

		if (unless_starved(spool_open(session->sandbox.folder, ids.items[i], &job)) == 0)
			json_array_append_new(jobs, spool_describe(&job));
	}
	return jobs;
}

int jobs_open(const struct session *session, const char *id, struct spool *job, struct error *err)
{
	const char *name = session->sandbox.name;
	auto_strings struct strings ids = { 0 };

	spool_list(session->sandbox.folder, &ids);
	if (ids.count == 0)
		return fail(err, 0, "'%s' has no jobs; start one with 'cordon exec %s --detach'",
			    name, name);
	id = id ? id : ids.items[ids.count - 1];
	if (unless_starved(spool_open(session->sandbox.folder, id, job)) < 0)
		return fail(err, 0, "'%s' has no job '%s'; see 'cordon job list %s'", name, id,
			    name);
	return 0;
}

int jobs_attend(struct session *session, struct error *err)
{
	auto_message struct message order = { .type = MSG_RESUME }, reply = { 0 };

	message_put_number(&order, true);
	return link_ask(session, false, &order, &reply, err) < 0 ? -1 : 0;
}

int jobs_signal(struct session *session, const struct spool *job, int signal, struct error *err)
{
	auto_message struct message order = { .type = MSG_SIGNAL_JOB, .id = job->id },
				    reply = { 0 };

	message_put_number(&order, (uint64_t)signal);

	int running = link_ask(session, false, &order, &reply, err);
	if (running == 0)
		return fail(err, 0, "job %u ended when '%s' stopped", job->id,
			    session->sandbox.name);
	return running < 0 ? -1 : 0;
}
