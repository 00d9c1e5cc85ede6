#include "runtime/frontends/serve/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/frontends/serve/connection.h"
#include "runtime/frontends/serve/fleet.h"
#include "runtime/frontends/serve/registry.h"
#include "runtime/frontends/serve/router.h"
#include "runtime/frontends/serve/tls.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"

const char *setup_option(const json_t *options, const char *name)
{
	return json_string_value(json_array_get(json_object_get(options, name), 0));
}

static int find_state(char **ret_path, struct error *err)
{
	auto_session struct session *session = session_new(NULL);

	return session_state_folder(session, ret_path, err);
}

int setup_find_keys(const json_t *options, struct keys *keys, struct error *err)
{
	auto_free char *state = NULL;

	if ((keys->file.path = setup_option(options, "keys")))
		return 0;
	if (find_state(&state, err) < 0)
		return -1;
	keys->file.path = path_clean(state, "keys");
	return 0;
}

/* Two would each take the other's sandboxes for their own. The lock lasts as long as the process.
 */
static int claim_state(struct error *err)
{
	auto_free char *state = NULL;

	if (find_state(&state, err) < 0)
		return -1;

	auto_free char *path = path_clean(state, "serving");
	int lock = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (lock >= 0 && lockf(lock, F_TLOCK, 0) == 0)
		return 0;
	return lock < 0 ? fail(err, errno, "cannot make '%s'", path) :
			  fail(err, ERR_EXISTS,
			       "another 'cordon serve' is using %s; stop that, or set CORDON_HOME "
			       "to another folder",
			       state);
}

static int offer_templates(struct templates *templates, const json_t *options, struct error *err)
{
	static const char *const usual[] = { "base", "code-interpreter-v1", "desktop" },
				 *const kinds[] = { "policy", "profile", "image" };
	auto_session struct session *session = session_new(NULL);
	int result = 0;

	templates->memory =
		setup_option(options, "memory") ? setup_option(options, "memory") : "1G";
	for (size_t kind = 0; kind < COUNT(kinds); kind++) {
		const json_t *values = json_object_get(options, kinds[kind]);

		for (size_t i = 0; result == 0 && i < json_array_size(values); i++) {
			const char *value = json_string_value(json_array_get(values, i));
			const struct policy_choice choices[] = { { .file = value },
								 { value },
								 { "base" } };

			result = templates_add(templates, session, choices[kind],
					       kind == 2 ? value : NULL, err);
		}
	}
	for (size_t i = 0, given = templates->list.count;
	     result == 0 && given == 0 && i < COUNT(usual); i++)
		result = templates_add(templates, session, (struct policy_choice){ usual[i] }, NULL,
				       err);
	return result;
}

static int check_reach(const struct server *server, struct address address, uint16_t port,
		       struct error *err)
{
	struct ifaddrs *all = NULL;
	int result = 0;

	if (!address_is_unspecified(address))
		return templates_check_reach(&server->templates, address, port, err);
	if (getifaddrs(&all) < 0)
		return fail(err, errno, "cannot list this machine's addresses");
	for (const struct ifaddrs *one = all; result == 0 && one; one = one->ifa_next)
		if (one->ifa_addr &&
		    address_from_socket((const union socket_address *)one->ifa_addr, &address,
					&(uint16_t){ 0 }))
			result = templates_check_reach(&server->templates, address, port, err);
	freeifaddrs(all);
	return result;
}

static int listen_at(struct entrance wanted, struct address address, uint16_t port,
		     struct error *err)
{
	int family = address_is_v4(address) ? AF_INET : AF_INET6;
	auto_fd int listener = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	union socket_address place;
	socklen_t length = address_to_socket(address, port, family, &place);

	if (check_reach(wanted.server, address, port, err) < 0)
		return -1;
	if (listener < 0 ||
	    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(listener, &place.any, length) < 0 || listen(listener, SOMAXCONN) < 0) {
		error_set(err, errno, "cannot listen on %s port %u", address_text(address).text,
			  port);
		return fail_advising(err, "choose another with %s",
				     wanted.is_for_peers ? "--peers" : "--listen");
	}

	struct entrance *entrance = xmalloc(sizeof(*entrance));
	*entrance = wanted;
	entrance_open(entrance, take_fd(&listener));
	return 0;
}

static int join_fleet(struct server *server, const json_t *options, struct address address,
		      struct error *err)
{
	const char *index = setup_option(options, "peer-index"),
		   *secret = setup_option(options, "peer-secret");
	struct fleet *fleet = &server->fleet;
	uint64_t number;

	if (!(fleet->file.path = setup_option(options, "peers")) && !index && !secret)
		return 0;
	if (!fleet->file.path || !index || !secret)
		return fail(err, ERR_INVALID,
			    "--peers, --peer-index and --peer-secret go together; give all three");
	if (fleet_refresh(fleet, err) < 0 || tls_for_peers(secret, &fleet->tls, err) < 0)
		return -1;
	if (!span_to_number(span_of(index), UINT16_MAX, &number) || number >= fleet->list.count)
		return fail(err, ERR_INVALID,
			    "--peer-index '%s' is none of the %zu lines of '%s'; count from 0",
			    index, fleet->list.count, fleet->file.path);
	fleet->index = (unsigned)number;
	return listen_at((struct entrance){ server, router_route, true }, address,
			 fleet->list.items[number].port, err);
}

static int open_to_clients(struct server *server, const json_t *options, struct error *err)
{
	const char *place = setup_option(options, "listen"),
		   *certificate = setup_option(options, "tls-cert"),
		   *key = setup_option(options, "tls-key");
	uint16_t port = 0;
	struct host host;

	if (!authority_parse(span_of(place = place ? place : "127.0.0.1:3000"), &host, &port) ||
	    !host.literal || port == 0)
		return fail(err, ERR_INVALID,
			    "--listen '%s' is not ADDRESS:PORT; write it like 127.0.0.1:3000 or "
			    "[::]:3000",
			    place);
	if (!certificate != !key)
		return fail(err, ERR_INVALID, "--tls-cert and --tls-key go together; give both");
	if (!certificate && !host_is_loopback(&host) && !setup_option(options, "behind-proxy"))
		return fail(err, ERR_DENIED,
			    "on %s keys would cross the network in the clear; give --tls-cert and "
			    "--tls-key, or --behind-proxy if a proxy ends TLS",
			    place);
	server->tls = (struct client_tls){ { certificate }, { key } };
	if (tls_refresh(&server->tls, err) < 0 ||
	    join_fleet(server, options, host.address, err) < 0 ||
	    listen_at((struct entrance){ server, router_route }, host.address, port, err) < 0)
		return -1;
	fprintf(stderr,
		"cordon: serving on %s://%s; give that as E2B_API_URL and E2B_SANDBOX_URL\n",
		certificate ? "https" : "http", place);
	return 0;
}

int setup_server(struct server *server, const json_t *options, struct error *err)
{
	const char *budget = setup_option(options, "budget");

	server->domain = setup_option(options, "domain");
	server->has_public_ports = setup_option(options, "public-ports");
	if (budget && size_parse(budget, &server->budget, err) < 0)
		return fail_within(err, "--budget");
	if (offer_templates(&server->templates, options, err) < 0 ||
	    setup_find_keys(options, &server->keys, err) < 0 ||
	    keys_refresh(&server->keys, err) < 0 || claim_state(err) < 0 ||
	    registry_load(server, err) < 0 || open_to_clients(server, options, err) < 0)
		return -1;
	if (server->keys.list.count == 0)
		fprintf(stderr, "cordon: nobody can come in yet; make a key with 'cordon serve key "
				"create NAME'\n");
	return 0;
}
