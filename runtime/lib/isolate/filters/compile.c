/* Prints the filters as a C header, for both architectures, to allow cross-compiling. */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/lib/isolate/filters/filters.h"
#include "runtime/lib/isolate/seccomp.h"

static const struct definition {
	const char *name;
	uint32_t otherwise;
	const struct filter_rule *tables[4];
	const char *deferred; /* the calls whose refusal is left to a listener above */
} definitions[] = {
	{ "FILTER_UNDER_WATCH",
	  REFUSE(ENOSYS),
	  { sandbox_rules, no_tracing_rules, no_broker_rules, no_set_id_rules },
	  " " HEARD_REFUSALS " " },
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

/* TRACE yields to a listener, and without one fails the call, since nobody can be tracing. */
static uint32_t action_for(const struct definition *definition, const struct filter_rule *rule,
			   const char *name)
{
	char word[80];

	snprintf(word, sizeof(word), " %s ", name);
	return rule->action == REFUSE(EPERM) && definition->deferred &&
			       strstr(definition->deferred, word) ?
		       SCMP_ACT_TRACE(0) :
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

		if (call == __NR_SCMP_ERROR)
			errx(1, "libseccomp does not know '%s'; use version 2.5.4 or later", name);
		if (seccomp_syscall_resolve_name_arch(architecture, name) >= 0)
			check(seccomp_rule_add_array(filter, action_for(definition, rule, name),
						     call, count, rule->conditions),
			      name);
	}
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
	for (size_t i = 0; i < 4; i++)
		for (const struct filter_rule *rule = definition->tables[i]; rule && rule->calls;
		     rule++)
			add_rule(filter, architecture, definition, rule);
	check(seccomp_export_bpf(filter, fileno(program)), "to export");
	rewind(program);
	printf("\t[%s] = { .filter = (struct sock_filter *)(const struct sock_filter[]){\n",
	       definition->name);
	for (; fread(&step, sizeof(step), 1, program) == 1; length++)
		printf("\t\t{ %#x, %u, %u, %#x },\n", step.code, step.jt, step.jf, step.k);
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
				REFUSE(ENOSYS),
				{ sandbox_rules,
				  bits & FILTER_TRACING ? tracing_rules : no_tracing_rules,
				  bits & FILTER_UNBROKERED ? no_broker_rules : broker_rules,
				  bits & FILTER_SET_ID ? set_id_rules : no_set_id_rules } },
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
