#include "runtime/lib/isolate/network.h"

#include <arpa/nameser.h>
#include <errno.h>
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/ip_icmp.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <sched.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/layout.h"

enum { LOOPBACK_INDEX = 1 };

struct address network_own_address(struct address first_fake_ip)
{
	return address_from_v4(address_to_v4(first_fake_ip) + 1);
}

bool network_is_inside(struct address first_fake_ip, struct address address)
{
	return address_classify(address) == ADDRESS_LOOPBACK || address_is_unspecified(address) ||
	       address_equal(address, network_own_address(first_fake_ip));
}

/* Sends a header and at most one attribute, and waits for the answer. Returns libnl's code. */
static int request(struct nl_sock *netlink, int type, void *header, size_t size, int attribute,
		   uint32_t value)
{
	struct nl_msg *message = must(nlmsg_alloc_simple(type, attribute ? NLM_F_CREATE : 0));
	int result = nlmsg_append(message, header, size, NLMSG_ALIGNTO);

	if (result >= 0 && attribute)
		result = nla_put_u32(message, attribute, value);
	if (result >= 0)
		return nl_send_sync(netlink, message); /* frees the message */
	nlmsg_free(message);
	return result;
}

static int configure_loopback(struct address own, struct error *err)
{
	struct ifinfomsg link = { .ifi_index = LOOPBACK_INDEX,
				  .ifi_flags = IFF_UP,
				  .ifi_change = IFF_UP };
	struct ifaddrmsg address = { .ifa_family = AF_INET,
				     .ifa_prefixlen = 32,
				     .ifa_index = LOOPBACK_INDEX };
	struct rtmsg everything = { .rtm_family = AF_INET,
				    .rtm_table = RT_TABLE_LOCAL,
				    .rtm_protocol = RTPROT_STATIC,
				    .rtm_scope = RT_SCOPE_HOST,
				    .rtm_type = RTN_LOCAL };
	struct nl_sock *netlink = must(nl_socket_alloc());
	int result = nl_connect(netlink, NETLINK_ROUTE);

	if (result >= 0)
		result = request(netlink, RTM_NEWLINK, &link, sizeof(link), 0, 0);
	if (result >= 0)
		result = request(netlink, RTM_NEWADDR, &address, sizeof(address), IFA_LOCAL,
				 htonl(address_to_v4(own)));
	if (result >= 0)
		result = request(netlink, RTM_NEWROUTE, &everything, sizeof(everything), RTA_OIF,
				 LOOPBACK_INDEX);
	nl_socket_free(netlink);
	if (result >= 0)
		return 0;
	error_set(err, ERR_UNAVAILABLE, "cannot set up the sandbox's loopback: %s",
		  nl_geterror(result));
	err->code = result == -NLE_PERM ? EPERM : 0;
	return -1;
}

static int bound_socket(int type, struct address address, uint16_t port)
{
	auto_fd int fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC,
				type == SOCK_RAW ? IPPROTO_TCP : 0);
	union socket_address local;
	socklen_t length = address_to_socket(address, port, AF_INET, &local);

	return fd < 0 || bind(fd, &local.any, length) < 0 ? -1 : take_fd(&fd);
}

int network_set_up(struct address first_fake_ip, struct network_sockets *sockets, struct error *err)
{
	struct address any = { 0 }, resolver;

	if (unshare(CLONE_NEWNET) < 0)
		return fail(err, errno, "cannot create the sandbox's network namespace");
	if (configure_loopback(network_own_address(first_fake_ip), err) < 0)
		return -1;
	address_parse(span_of(SANDBOX_RESOLVER), &resolver);
	if ((sockets->intercept = bound_socket(SOCK_STREAM, any, INTERCEPT_PORT)) < 0 ||
	    listen(sockets->intercept, SOMAXCONN) < 0 ||
	    (sockets->pending = bound_socket(SOCK_STREAM, any, PENDING_PORT)) < 0 ||
	    (sockets->raw = bound_socket(SOCK_RAW, resolver, 0)) < 0 || /* sees nothing yet */
	    (sockets->dns = bound_socket(SOCK_DGRAM, resolver, NS_DEFAULTPORT)) < 0)
		return fail(err, errno,
			    "cannot open the sandbox's listeners for outgoing connections");
	if ((sockets->datagrams =
		     socket(AF_INET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_UDP)) < 0)
		return fail(err, errno, "cannot listen for the sandbox's datagrams");
	return 0;
}

/* A rule that sends packets to the local table. With a `prefix`, only those to that range. */
static int change_local_rule(struct nl_sock *netlink, int type, uint32_t priority,
			     struct address to, uint8_t prefix)
{
	struct fib_rule_hdr rule = { AF_INET, prefix, .table = RT_TABLE_LOCAL,
				     .action = FR_ACT_TO_TBL };
	struct nl_msg *message =
		must(nlmsg_alloc_simple(type, type == RTM_NEWRULE ? NLM_F_CREATE : 0));

	nlmsg_append(message, &rule, sizeof(rule), NLMSG_ALIGNTO);
	nla_put_u32(message, FRA_PRIORITY, priority);
	if (prefix)
		nla_put_u32(message, FRA_DST, htonl(address_to_v4(to)));
	return nl_send_sync(netlink, message);
}

/* A route is looked up with an ICMP message's type and code in the place of the port. */
static int add_icmp_rule(struct nl_sock *netlink, uint32_t priority, uint16_t type, uint16_t code)
{
	struct fib_rule_hdr rule = { AF_INET, .action = FR_ACT_UNREACHABLE };
	struct fib_rule_port_range which = { (uint16_t)(type << 8 | code),
					     (uint16_t)(type << 8 | code) };
	struct nl_msg *message = must(nlmsg_alloc_simple(RTM_NEWRULE, NLM_F_CREATE));

	nlmsg_append(message, &rule, sizeof(rule), NLMSG_ALIGNTO);
	nla_put_u32(message, FRA_PRIORITY, priority);
	nla_put_u8(message, FRA_IP_PROTO, IPPROTO_ICMP);
	nla_put(message, FRA_DPORT_RANGE, sizeof(which), &which);
	return nl_send_sync(netlink, message);
}

/* Every address is local, so without these the sandbox would itself answer a ping of any host, and
 * say that its UDP ports are closed. */
static bool confine_icmp(struct address own)
{
	struct address any = { 0 }, loopback = address_from_v4(IN_LOOPBACKNET << IN_CLASSA_NSHIFT);
	struct nl_sock *netlink = must(nl_socket_alloc());
	bool done = nl_connect(netlink, NETLINK_ROUTE) >= 0 &&
		    change_local_rule(netlink, RTM_NEWRULE, 1, loopback, 8) >= 0 &&
		    change_local_rule(netlink, RTM_NEWRULE, 2, own, 32) >= 0 &&
		    add_icmp_rule(netlink, 3, ICMP_ECHO, 0) >= 0 &&
		    add_icmp_rule(netlink, 3, ICMP_DEST_UNREACH, ICMP_PORT_UNREACH) >= 0 &&
		    change_local_rule(netlink, RTM_NEWRULE, 4, any, 0) >= 0 &&
		    change_local_rule(netlink, RTM_DELRULE, 0, any, 0) >= 0;

	nl_socket_free(netlink);
	return done;
}

void network_open_up(int settings, struct address first_fake_ip, unsigned gid)
{
	auto_free char *groups = xformat("%u %u", gid, gid),
		       *first_port = xformat("%d", PENDING_PORT + 1);

	file_put(settings, "net/ipv4/ip_unprivileged_port_start", first_port);
	if (confine_icmp(network_own_address(first_fake_ip)))
		file_put(settings, "net/ipv4/ping_group_range", groups);
}
