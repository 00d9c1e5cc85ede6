/*
 * The system call filters as tables. They are compiled with libseccomp when Cordon is built, since
 * compiling one takes longer than starting a sandbox. Nothing here is linked into the product.
 */
#pragma once

#include <fcntl.h>
#include <seccomp.h>
#include <stddef.h>
#include <sys/stat.h>

enum { SET_ID = S_ISUID | S_ISGID, WRITING = O_ACCMODE | O_CREAT | O_TRUNC };

struct filter_rule {
	const char *calls; /* names, separated by spaces; NULL ends a table */
	uint32_t action;
	struct scmp_arg_cmp conditions[3];
};

#define ALLOW SCMP_ACT_ALLOW
#define REFUSE(code) SCMP_ACT_ERRNO(code)

#define BITS(index, mask, value)                       \
	{                                              \
		index, SCMP_CMP_MASKED_EQ, mask, value \
	}
#define NO_BITS(index, mask) BITS(index, mask, 0)
#define HAS_BIT(index, bit) BITS(index, bit, bit)
/* The kernel ignores the upper half of an int argument, so a filter has to as well. */
#define INT_IS(index, value) BITS(index, 0xffffffff, value)

extern const struct filter_rule sandbox_rules[], tracing_rules[], no_tracing_rules[];
extern const struct filter_rule broker_rules[], no_broker_rules[], command_rules[], egress_rules[];
extern const struct filter_rule image_rules[], own_id_rules[], any_id_rules[];
extern const struct filter_rule set_id_rules[], no_set_id_rules[], root_rules[], pinned_rules[];
extern const struct filter_rule watch_rules[], tracer_rules[], verdict_rules[];

/* The refused calls that the tracer records, and that the keeper gives a hint for */
#define HEARD_ALWAYS \
	"chmod fchmod fchmodat setns mount umount2 pivot_root chroot bpf ptrace process_vm_writev"
#define HEARD_FOR_NAMESPACES "clone unshare"
#define HEARD_REFUSALS HEARD_ALWAYS " " HEARD_FOR_NAMESPACES
