#include "runtime/confined/egress/resolver.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <pthread.h>
#include <resolv.h>
#include <string.h>
#include <unistd.h>

#include "policy/policy.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"

enum {
	THREADS_MAX = 32,
	REMEMBERED_MAX = 256,
	REMEMBERED_MS = 30 * 1000,
	INTERFACES_MS = 1000,
	REPLY_BYTES_MAX = 16 * 1024,
};

enum { HOSTS_BYTES_MAX = 1 << 20 };

struct lookup {
	struct host name;
	unsigned type;
	struct resolved resolved; /* the thread's, until it has written to the pipe */
	enum { LOOKUP_QUEUED, LOOKUP_RUNNING, LOOKUP_DONE } state;
	int done;
	uint64_t expiry;
	LIST_HEAD(, waiter) waiters;
	TAILQ_ENTRY(lookup) link;
};

struct resolver {
	int done[2]; /* carries the addresses of finished lookups */
	TAILQ_HEAD(, lookup) lookups;
	size_t count, running;
	struct ifaddrs *interfaces;
	uint64_t interfaces_expiry;
};

static void announce(struct lookup *lookup)
{
	if (write(lookup->done, &(void *){ lookup }, sizeof(void *)) != sizeof(void *))
		abort();
}

static struct addrinfo *next_of(struct addrinfo *list, int family)
{
	while (list && list->ai_family != family)
		list = list->ai_next;
	return list;
}

/* RFC 8305: the families take turns, starting with the one that the host prefers. */
static void find_addresses(const char *name, struct resolved *resolved)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found = NULL;
	int code = getaddrinfo(name, NULL, &hints, &found);
	uint16_t port;

	resolved->failure = gai_strerror(code ? code : EAI_NONAME);
	resolved->is_missing = code == EAI_NONAME;
	resolved->is_unanswered = code != 0 && code != EAI_NONAME && code != EAI_NODATA;
	if (!found)
		return;

	struct addrinfo *heads[] = { found, next_of(found, found->ai_family == AF_INET ? AF_INET6 :
											 AF_INET) };
	for (size_t turn = 0; (heads[0] || heads[1]) && resolved->count < RESOLVED_MAX; turn ^= 1) {
		if (!heads[turn])
			continue;
		resolved->count +=
			address_from_socket((union socket_address *)heads[turn]->ai_addr,
					    &resolved->addresses[resolved->count], &port);
		heads[turn] = next_of(heads[turn]->ai_next, heads[turn]->ai_family);
	}
	freeaddrinfo(found);
}

static void find_records(const char *name, unsigned type, struct resolved *resolved)
{
	unsigned char *reply = xmalloc(REPLY_BYTES_MAX);
	int length = res_query(name, ns_c_in, (int)type, reply, REPLY_BYTES_MAX);

	resolved->reply =
		(struct span){ (char *)reply,
			       length < 0 || length > REPLY_BYTES_MAX ? 0 : (size_t)length };
	resolved->is_missing = length < 0 && h_errno == HOST_NOT_FOUND;
	resolved->is_unanswered = length < 0 ? h_errno != HOST_NOT_FOUND && h_errno != NO_DATA :
					       length > REPLY_BYTES_MAX;
}

static void *look_up(void *argument)
{
	struct lookup *lookup = argument;

	if (lookup->type)
		find_records(lookup->name.text, lookup->type, &lookup->resolved);
	else
		find_addresses(lookup->name.text, &lookup->resolved);
	announce(lookup);
	return NULL;
}

static void forget(struct resolver *resolver, struct lookup *lookup)
{
	TAILQ_REMOVE(&resolver->lookups, lookup, link);
	resolver->count--;
	free((char *)lookup->resolved.reply.data);
	free(lookup);
}

static void start(struct resolver *resolver, struct lookup *lookup)
{
	pthread_t thread;

	lookup->state = LOOKUP_RUNNING;
	resolver->running++;
	if (pthread_create(&thread, NULL, look_up, lookup) == 0) {
		pthread_detach(thread);
	} else {
		lookup->resolved.failure = "no thread could be started for the lookup";
		lookup->resolved.is_unanswered = true;
		announce(lookup);
	}
}

/* Drops what is stale, surplus or no longer wanted, and starts what there is room for. */
static void tidy(struct resolver *resolver)
{
	uint64_t now = clock_milliseconds();

	for (struct lookup *lookup = TAILQ_FIRST(&resolver->lookups), *next; lookup;
	     lookup = next) {
		next = TAILQ_NEXT(lookup, link);
		if (lookup->state == LOOKUP_RUNNING)
			continue;
		if (lookup->state == LOOKUP_DONE ?
			    lookup->expiry <= now || resolver->count > REMEMBERED_MAX :
			    LIST_EMPTY(&lookup->waiters))
			forget(resolver, lookup);
		else if (lookup->state == LOOKUP_QUEUED && resolver->running < THREADS_MAX)
			start(resolver, lookup);
	}
}

static void on_done(int fd, short what, void *argument)
{
	struct resolver *resolver = argument;
	void *finished;

	if (read(fd, &finished, sizeof(finished)) != sizeof(finished))
		return;

	/* It stays "running" meanwhile, so that no callback can have it forgotten. */
	struct lookup *lookup = finished;
	for (struct waiter *waiter; (waiter = LIST_FIRST(&lookup->waiters));) {
		resolver_cancel(waiter);
		waiter->answered(waiter->owner, &lookup->resolved);
	}
	lookup->state = LOOKUP_DONE;
	lookup->expiry = lookup->resolved.count > 0 ? clock_milliseconds() + REMEMBERED_MS : 0;
	resolver->running--;
	tidy(resolver);
}

int resolver_new(struct event_base *loop, struct resolver **ret_resolver, struct error *err)
{
	struct resolver *resolver = *ret_resolver = xcalloc(1, sizeof(*resolver));

	TAILQ_INIT(&resolver->lookups);
	/* No search domains: the name that was checked is the name that is looked up. */
	if (setenv("LOCALDOMAIN", ".", 1) < 0 || pipe2(resolver->done, O_CLOEXEC) < 0)
		return fail(err, errno, "cannot set up the resolver");
	event_watch(loop, resolver->done[0], EV_READ, on_done, resolver);
	return 0;
}

const struct resolved *resolver_ask(struct resolver *resolver, const struct host *name,
				    unsigned type, struct waiter *waiter)
{
	uint64_t now = clock_milliseconds();
	struct lookup *lookup;

	TAILQ_FOREACH(lookup, &resolver->lookups, link)
		if (strcmp(lookup->name.text, name->text) == 0 && lookup->type == type &&
		    (lookup->state != LOOKUP_DONE || lookup->expiry > now))
			break;
	if (lookup && lookup->state == LOOKUP_DONE)
		return &lookup->resolved;
	if (!lookup) {
		lookup = xcalloc(1, sizeof(*lookup));
		lookup->name = *name;
		lookup->type = type;
		lookup->done = resolver->done[1];
		TAILQ_INSERT_TAIL(&resolver->lookups, lookup, link);
		resolver->count++;
	}
	waiter->waiting = true;
	LIST_INSERT_HEAD(&lookup->waiters, waiter, link);
	tidy(resolver);
	return NULL;
}

static void read_hosts_file(const struct host *name, struct resolved *known)
{
	auto_buffer struct buffer text = { 0 };
	struct span first, word;

	file_read(AT_FDCWD, "/etc/hosts", HOSTS_BYTES_MAX, &text);
	for (struct span rest = buffer_span(&text), line; span_next(&rest, "\n", &line);) {
		line = span_first(line, span_until(line, "#"));
		for (bool has = span_next(&line, " \t", &first);
		     has && span_next(&line, " \t", &word);)
			if (span_is_folded(word, name->text) && known->count < RESOLVED_MAX)
				known->count +=
					address_parse(first, &known->addresses[known->count]);
	}
}

void resolver_recall(const struct resolver *resolver, const struct host *name,
		     struct resolved *ret_known)
{
	const struct lookup *lookup;

	*ret_known =
		(struct resolved){ { address_from_v4(INADDR_LOOPBACK) },
				   host_is_loopback(name) || policy_means_the_host(name->text) };
	TAILQ_FOREACH(lookup, &resolver->lookups, link)
		if (lookup->state == LOOKUP_DONE && lookup->type == 0 &&
		    strcmp(lookup->name.text, name->text) == 0)
			*ret_known = lookup->resolved;
	if (ret_known->count == 0)
		read_hosts_file(name, ret_known);
}

void resolver_cancel(struct waiter *waiter)
{
	if (waiter->waiting)
		LIST_REMOVE(waiter, link);
	waiter->waiting = false;
}

bool resolver_is_this_machine(struct resolver *resolver, struct address address)
{
	uint64_t now = clock_milliseconds();
	struct address own;
	uint16_t port;

	if (resolver->interfaces_expiry <= now) {
		if (resolver->interfaces)
			freeifaddrs(take_pointer(&resolver->interfaces));
		if (getifaddrs(&resolver->interfaces) < 0)
			return true;
		resolver->interfaces_expiry = now + INTERFACES_MS;
	}
	for (const struct ifaddrs *one = resolver->interfaces; one; one = one->ifa_next)
		if (one->ifa_addr &&
		    address_from_socket((union socket_address *)one->ifa_addr, &own, &port) &&
		    address_equal(own, address))
			return true;
	return false;
}
