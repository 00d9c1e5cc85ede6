/* Prints the filters as a C header, for both architectures, to allow cross-compiling. */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/lib/isolate/filters/filters.h"
#include "runtime/lib/isolate/seccomp.h"

enum { TABLES_MAX = 5 };

static const struct definition {
	const char *name;
	uint32_t otherwise;
	const struct filter_rule *tables[TABLES_MAX];
	uint32_t heard; /* unless 0, the action that takes the place of each of HEARD_REFUSALS */
	bool has_newer, has_fchmodat2; /* see print_newer_calls */
} definitions[] = {
	/* TRACE yields to a listener above, and without one fails the call: nobody can be tracing.
	 */
	{ "FILTER_UNDER_WATCH",
	  REFUSE(EPERM),
	  { sandbox_rules, no_tracing_rules, no_broker_rules, no_set_id_rules, any_id_rules },
	  SCMP_ACT_TRACE(0),
	  true },
	{ "FILTER_WATCH", ALLOW, { watch_rules } },
	{ "FILTER_TRACER", REFUSE(ENOSYS), { tracer_rules } },
	{ "FILTER_VERDICT", REFUSE(ENOSYS), { verdict_rules } },
	{ "FILTER_ROOT", ALLOW, { root_rules } },
	{ "FILTER_PINNED", ALLOW, { pinned_rules } },
	{ "FILTER_COMMAND", ALLOW, { command_rules } },
	{ "FILTER_EGRESS", REFUSE(ENOSYS), { egress_rules } },
	{ "FILTER_IMAGE", REFUSE(ENOSYS), { image_rules } },
	{ 0 },
};

static void check(int result, const char *what)
{
	if (result < 0)
		errx(1, "libseccomp refused %s: %s", what, strerror(-result));
}

static uint32_t action_for(const struct definition *definition, const struct filter_rule *rule,
			   const char *name)
{
	char word[80];

	snprintf(word, sizeof(word), " %s ", name);
	return rule->action == REFUSE(EPERM) && definition->heard &&
			       strstr(" " HEARD_REFUSALS " ", word) ?
		       definition->heard :
		       rule->action;
}

static void add_rule(scmp_filter_ctx filter, uint32_t architecture,
		     const struct definition *definition, const struct filter_rule *rule)
{
	unsigned count = 0;
	char name[64];
	int used;

	while (count < sizeof(rule->conditions) / sizeof(*rule->conditions) &&
	       rule->conditions[count].op)
		count++;
	for (const char *rest = rule->calls; sscanf(rest, "%63s%n", name, &used) == 1;
	     rest += used) {
		int call = seccomp_syscall_resolve_name(name);
		uint32_t action = action_for(definition, rule, name);

		if (call == __NR_SCMP_ERROR)
			errx(1, "libseccomp does not know '%s'; use version 2.5.4 or later", name);
		if (seccomp_syscall_resolve_name_arch(architecture, name) >= 0 &&
		    action != definition->otherwise)
			check(seccomp_rule_add_array(filter, action, call, count, rule->conditions),
			      name);
	}
}

static size_t print_step(struct sock_filter step)
{
	printf("\t\t{ %#x, %u, %u, %#x },\n", step.code, step.jt, step.jf, step.k);
	return 1;
}

/*
 * libseccomp 2.5 has no names for the calls that came after Linux 6.1, so these steps go before its
 * own. Such calls have one number on every architecture. Those not listed fail as they do on 6.1.
 */
static size_t print_newer_calls(const struct definition *definition, uint32_t architecture)
{
	enum { FIRST = 451, X32 = 0x40000000 };
	static const uint32_t allowed[] = {
		451,                /* cachestat */
		453,                /* map_shadow_stack */
		454, 455, 456,      /* futex_wake, futex_wait, futex_requeue */
		462,                /* mseal */
		463, 464, 465, 466, /* setxattrat, getxattrat, listxattrat, removexattrat */
		452,                /* fchmodat2, which has to be last */
	};
	uint8_t count = (uint8_t)(sizeof(allowed) / sizeof(*allowed) - !definition->has_fchmodat2);
	const struct sock_filter start[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, architecture, 0, (uint8_t)(count + 5)),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, X32, (uint8_t)(count + 3), 0),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST, 0, (uint8_t)(count + 2)),
	};
	size_t length = 0;

	for (size_t i = 0; i < sizeof(start) / sizeof(*start); i++)
		length += print_step(start[i]);
	for (uint8_t i = 0; i < count; i++)
		length += print_step((struct sock_filter)BPF_JUMP(
			BPF_JMP | BPF_JEQ | BPF_K, allowed[i], (uint8_t)(count - i), 0));
	length += print_step((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, REFUSE(ENOSYS)));
	return length + print_step((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, ALLOW));
}

static void print_filter(const struct definition *definition, uint32_t architecture)
{
	scmp_filter_ctx filter = seccomp_init(definition->otherwise);
	FILE *program = tmpfile();
	struct sock_filter step;
	size_t length = 0;

	if (!filter || !program)
		err(1, "cannot start on %s", definition->name);
	check(seccomp_arch_remove(filter, SCMP_ARCH_NATIVE), "to leave this architecture");
	check(seccomp_arch_add(filter, architecture), "the architecture");
	check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "to kill");
	check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "a binary tree");
	for (size_t i = 0; i < TABLES_MAX; i++)
		for (const struct filter_rule *rule = definition->tables[i]; rule && rule->calls;
		     rule++)
			add_rule(filter, architecture, definition, rule);
	check(seccomp_export_bpf(filter, fileno(program)), "to export");
	rewind(program);
	printf("\t[%s] = { .filter = (struct sock_filter *)(const struct sock_filter[]){\n",
	       definition->name);
	if (definition->has_newer)
		length = print_newer_calls(definition, architecture);
	while (fread(&step, sizeof(step), 1, program) == 1)
		length += print_step(step);
	printf("\t}, .len = %zu },\n", length);
	fclose(program);
	seccomp_release(filter);
}

static void print_architecture(const char *condition, uint32_t architecture)
{
	printf("%s\n", condition);
	for (int bits = 0; bits < FILTER_VARIANTS; bits++)
		print_filter(
			&(struct definition){
				(char[]){ (char)('0' + bits), 0 },
				REFUSE(EPERM),
				{ sandbox_rules,
				  bits & FILTER_TRACING ? tracing_rules : no_tracing_rules,
				  bits & FILTER_UNBROKERED ? no_broker_rules : broker_rules,
				  bits & FILTER_SET_ID ? set_id_rules : no_set_id_rules,
				  own_id_rules },
				bits & FILTER_UNBROKERED ? 0 : SCMP_ACT_NOTIFY,
				true,
				bits & FILTER_SET_ID },
			architecture);
	for (const struct definition *definition = definitions; definition->name; definition++)
		print_filter(definition, architecture);
}

int main(void)
{
	/* What this machine's kernel supports has no bearing on the one that will run them. */
	check(seccomp_api_set(6), "user notification");
	puts("static const struct sock_fprog compiled_filters[FILTER_COUNT] = {");
	print_architecture("#if defined(__x86_64__) && !defined(__ILP32__)", SCMP_ARCH_X86_64);
	print_architecture("#elif defined(__aarch64__)", SCMP_ARCH_AARCH64);
	puts("#else\n#error \"Cordon has system call filters for x86-64 and aarch64 "
	     "only\"\n#endif\n};");
	return fflush(stdout) == 0 ? 0 : 1;
}
