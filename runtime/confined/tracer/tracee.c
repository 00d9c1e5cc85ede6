#include "runtime/confined/tracer/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/process.h"

enum { PAGE = 4096, FIRST_READ = 256, ANCESTORS_MAX = 256 };

static int compare_threads(const void *a, const void *b)
{
	return ((const struct tracee *)a)->thread - ((const struct tracee *)b)->thread;
}

/* The last of the ids on the line is the innermost. */
static struct span inner_pid(struct span status)
{
	struct span line = span_after(status, span_find(status, span_of("\nNStgid:")) + 1),
		    word = { 0 };

	line = span_first(line, span_until(line, "\n"));
	for (struct span next; span_next(&line, " \t", &next);)
		word = next;
	return word;
}

static struct tracee *find(struct tracees *tracees, pid_t thread, int depth)
{
	struct tracee **known =
		tfind(&(struct tracee){ thread }, &tracees->threads, compare_threads);
	auto_buffer struct buffer file = { 0 };

	if (known)
		return *known;
	if (depth == ANCESTORS_MAX || process_read(tracees->proc, thread, "status", &file) < 0)
		return NULL;

	struct span status = buffer_span(&file);
	struct tracee tracee = { thread, (pid_t)process_status_number(status, "Tgid") };
	if (tracee.pid != thread) {
		const struct tracee *leader = find(tracees, tracee.pid, depth + 1);

		tracee.process = leader ? leader->process : 0;
	} else if (thread != tracees->init) {
		const struct tracee *parent =
			find(tracees, (pid_t)process_status_number(status, "PPid"), depth + 1);

		tracee.process = ++tracees->count;
		EVIDENCE_ADD(&tracees->evidence,
			     ((struct trace_event){ .type = TRACE_PROCESS,
						    .process = tracee.process,
						    .number = parent ? parent->process : 0 }),
			     inner_pid(status));
	}

	struct tracee *kept = memcpy(xcalloc(1, sizeof(tracee)), &tracee, sizeof(tracee));
	must(tsearch(kept, &tracees->threads, compare_threads));
	return kept;
}

struct tracee *tracee_find(struct tracees *tracees, pid_t thread)
{
	if (!tracees->last || tracees->last->thread != thread) {
		tracees->last = find(tracees, thread, 0);
		tracee_path_moves(tracees, "/");
	}
	return tracees->last;
}

void tracee_forget(struct tracees *tracees, struct tracee *tracee)
{
	auto_free char *path = xformat("task/%d/children", tracee->thread);
	auto_buffer struct buffer children = { 0 };
	uint64_t child;

	process_read(tracees->proc, tracee->pid, path, &children);
	for (struct span rest = buffer_span(&children), word; span_next(&rest, " ", &word);)
		if (span_to_number(word, INT32_MAX, &child))
			find(tracees, (pid_t)child, 0);
	tdelete(tracee, &tracees->threads, compare_threads);
	free(tracee);
	tracees->last = NULL;
}

int tracee_read(const struct tracee *tracee, uint64_t pointer, void *into, size_t length)
{
	return process_read_memory(tracee->thread, pointer, into, length) ? 0 : -1;
}

int tracee_read_text(const struct tracee *tracee, uint64_t pointer, size_t most,
		     struct buffer *into)
{
	for (size_t done = 0, count; done < most; done += count) {
		count = smaller(smaller(done ? PAGE : FIRST_READ, PAGE - (pointer + done) % PAGE),
				most - done);

		char *room = buffer_reserve(into, count);
		if (tracee_read(tracee, pointer + done, room, count) < 0)
			return -1;

		size_t length = strnlen(room, count);
		buffer_commit(into, length);
		if (length < count)
			break;
	}
	return 0;
}

static int copy_fd(pid_t pid, int fd)
{
	auto_fd int pidfd = process_open(pid, 0);

	return process_copy_fd(pidfd, fd);
}

/* A process can close its fd/ folder to others, but not keep a descriptor from being copied. */
static int read_fd_path(const struct tracees *tracees, const struct tracee *tracee, int fd,
			struct buffer *into)
{
	char link[48], *room = buffer_reserve(into, PATH_MAX);

	snprintf(link, sizeof(link), fd == AT_FDCWD ? "%d/cwd" : "%d/fd/%d", tracee->thread, fd);

	ssize_t length = readlinkat(tracees->proc, link, room, PATH_MAX);
	if (length < 0 && errno == EACCES && fd >= 0) {
		auto_fd int copy = copy_fd(tracee->pid, fd);

		snprintf(link, sizeof(link), "self/fd/%d", copy);
		length = copy < 0 ? -1 : readlinkat(tracees->proc, link, room, PATH_MAX);
	}
	if (length < 0)
		return -1;
	buffer_commit(into, (size_t)length);
	return 0;
}

int tracee_read_fd_path(struct tracees *tracees, const struct tracee *tracee, int fd,
			struct buffer *into)
{
	if (fd != AT_FDCWD)
		return read_fd_path(tracees, tracee, fd, into);
	if (buffer_length(&tracees->folder) == 0 &&
	    read_fd_path(tracees, tracee, fd, &tracees->folder) < 0)
		return -1;
	buffer_add_span(into, buffer_span(&tracees->folder));
	return 0;
}

void tracee_path_moves(struct tracees *tracees, const char *path)
{
	if (path_within(buffer_text(&tracees->folder), path))
		buffer_truncate(&tracees->folder, 0);
}

enum input tracee_input(pid_t pid)
{
	auto_fd int input = copy_fd(pid, STDIN_FILENO);
	socklen_t length = sizeof(int);
	struct stat status;
	int domain;

	if (getsockopt(input, SOL_SOCKET, SO_DOMAIN, &domain, &length) == 0)
		return domain == AF_UNIX ? INPUT_PIPE : INPUT_NETWORK;
	return fstat(input, &status) == 0 && (S_ISFIFO(status.st_mode) || isatty(input)) ?
		       INPUT_PIPE :
		       INPUT_OTHER;
}
