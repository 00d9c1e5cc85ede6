/*
 * splice() needs a pipe in between, and a user's pipes share a small quota. So a direction borrows
 * one only while bytes are in it, and an idle connection has none.
 */
#include "runtime/confined/egress/splicer.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"

enum { PIPE_BYTES = 512 * 1024, LARGE_PIPES_MAX = 16, ROUNDS_MAX = 8 };

struct pipe {
	int ends[2];
	bool large;
};

struct half {
	struct splicer *splicer;
	int from, to;
	uint64_t *counted, moved;
	struct pipe *pipe;
	size_t queued;
	struct event *readable, *writable;
	bool ended;
};

struct splicer {
	struct half halves[2];
	struct recorder recorder;
	void (*ended)(void *owner);
	void *owner;
};

static struct pipe *spare;
static size_t large_pipes;

static struct pipe *borrow_pipe(void)
{
	struct pipe *pipe = spare ? take_pointer(&spare) : xcalloc(1, sizeof(*pipe));

	if (pipe->ends[1] == 0 && pipe2(pipe->ends, O_CLOEXEC) < 0) {
		free(pipe);
		return NULL;
	}
	if (!pipe->large && large_pipes < LARGE_PIPES_MAX) {
		pipe->large = true;
		large_pipes++;
		fcntl(pipe->ends[0], F_SETPIPE_SZ, PIPE_BYTES);
	}
	return pipe;
}

static void return_pipe(struct half *half)
{
	struct pipe *pipe = take_pointer(&half->pipe);

	if (pipe && !spare && half->queued == 0) {
		spare = pipe;
	} else if (pipe) {
		large_pipes -= pipe->large;
		close(pipe->ends[0]);
		close(pipe->ends[1]);
		free(pipe);
	}
}

/* splice() stops at urgent data as it does at the end, so that byte is carried by hand. */
static bool pass_urgent_byte(const struct half *half)
{
	int at_mark = 0;
	char byte;

	if (ioctl(half->from, SIOCATMARK, &at_mark) < 0 || !at_mark ||
	    recv(half->from, &byte, 1, 0) != 1)
		return false;
	send(half->to, &byte, 1, MSG_OOB);
	return true;
}

/* The pipe is empty, and takes a page at once whatever its size. */
static ssize_t take_in(struct half *half)
{
	struct splicer *splicer = half->splicer;
	char seen[4096];

	if (!splicer->recorder.evidence || (half != splicer->halves && splicer->recorder.has_reply))
		return splice(half->from, NULL, half->pipe->ends[1], NULL, PIPE_BYTES,
			      SPLICE_F_NONBLOCK);

	ssize_t got = recv(half->from, seen, sizeof(seen), MSG_DONTWAIT);
	if (got <= 0)
		return got;
	if (half == splicer->halves)
		recorder_add(&splicer->recorder, (struct span){ seen, (size_t)got });
	else
		recorder_reply(&splicer->recorder, 0, (struct span){ seen, (size_t)got });
	return write(half->pipe->ends[1], seen, (size_t)got);
}

/* Returns -1 if a socket has failed. */
static int move(struct half *half)
{
	if (!half->pipe && !(half->pipe = borrow_pipe()))
		return -1;
	for (int round = 0; round < ROUNDS_MAX; round++) {
		ssize_t moved = half->queued > 0 ? 0 : take_in(half);

		if (moved < 0 && errno != EAGAIN)
			return -1;
		if (moved <= 0 && half->queued == 0 && (moved == 0 || round == 0) &&
		    pass_urgent_byte(half))
			continue;
		if (moved < 0)
			return 0;
		half->queued += (size_t)moved;
		if (half->queued == 0) {
			half->ended = true;
			shutdown(half->to, SHUT_WR);
			return 0;
		}
		moved = splice(half->pipe->ends[0], NULL, half->to, NULL, half->queued,
			       SPLICE_F_NONBLOCK);
		if (moved < 0)
			return errno == EAGAIN ? 0 : -1;
		half->queued -= (size_t)moved;
		*half->counted += (uint64_t)moved;
		half->moved += (uint64_t)moved;
		if (half->queued > 0 || moved < 4096) /* no room, or most likely no more */
			break;
	}
	return 0;
}

static void on_ready(int fd, short what, void *argument)
{
	struct half *half = argument;
	struct splicer *splicer = half->splicer;
	struct half *opposite = &splicer->halves[half == &splicer->halves[0]];

	if (move(half) < 0) {
		/* What the failed side sent before it failed is still owed to the other. */
		if (!opposite->ended && half->queued > 0)
			move(opposite);
		half->ended = false;
		splicer->ended(splicer->owner);
		return;
	}
	if (half->ended && opposite->ended) {
		splicer->ended(splicer->owner);
		return;
	}
	if (half->queued == 0)
		return_pipe(half);
	event_del(half->queued > 0 ? half->readable : half->writable);
	if (half->ended)
		event_del(half->readable);
	else
		event_add(half->queued > 0 ? half->writable : half->readable, NULL);
}

struct splicer *splicer_new(struct egress *egress, int inside, int outside,
			    struct recorder recorder, void (*ended)(void *owner), void *owner)
{
	struct splicer *splicer = xcalloc(1, sizeof(*splicer));
	struct event_base *loop = egress->loop;

	splicer->ended = ended;
	splicer->owner = owner;
	splicer->recorder = recorder;
	for (int i = 0; i < 2; i++) {
		struct half *half = &splicer->halves[i];

		*half = (struct half){ splicer, i ? outside : inside, i ? inside : outside,
				       i ? &egress->traffic->in : &egress->traffic->out };
		setsockopt(half->from, SOL_SOCKET, SO_OOBINLINE, &(int){ 1 }, sizeof(int));
		setsockopt(half->to, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
		half->readable = event_watch(loop, half->from, EV_READ, on_ready, half);
		half->writable =
			must(event_new(loop, half->to, EV_WRITE | EV_PERSIST, on_ready, half));
	}
	return splicer;
}

void splicer_count(const struct splicer *splicer, uint64_t *ret_in, uint64_t *ret_out)
{
	*ret_out = splicer->halves[0].moved;
	*ret_in = splicer->halves[1].moved;
}

void splicer_free(struct splicer *splicer)
{
	if (!splicer)
		return;

	bool orderly = splicer->halves[0].ended && splicer->halves[1].ended;
	for (int i = 0; i < 2; i++) {
		event_drop(&splicer->halves[i].readable);
		event_drop(&splicer->halves[i].writable);
		return_pipe(&splicer->halves[i]);
	}
	for (int i = 0; i < 2; i++) {
		if (!orderly)
			socket_reset_on_close(splicer->halves[i].from);
		close(splicer->halves[i].from);
	}
	free(splicer);
}
