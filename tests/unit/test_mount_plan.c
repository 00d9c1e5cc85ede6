/* Init's comparison of the finished mount table with its plan. */
#include "tests/unit/support.h"

#include <string.h>

#include "runtime/lib/isolate/mount.h"
#include "runtime/lib/isolate/mount_plan.h"

#define LINE(path, options) "7 1 0:9 / " path " " options ",relatime - tmpfs tmpfs rw\n"
#define READ_ONLY(path) LINE(path, "ro,nosuid,nodev")
#define WRITABLE(path) LINE(path, "rw,nosuid,nodev")
#define SHARE "/workspace/a\\040b\\134"
#define BASE READ_ONLY("/") READ_ONLY("/usr") WRITABLE("/tmp")
#define WHOLE BASE WRITABLE(SHARE) READ_ONLY(SHARE)

static void test_any_difference_from_the_plan_is_named(void **state)
{
	static const struct {
		const char *table, *complaint;
	} cases[] = {
		{ WHOLE, NULL },
		{ READ_ONLY(SHARE) WRITABLE(SHARE) BASE, NULL },
		{ WHOLE READ_ONLY("/usr/local/disk"), NULL },
		{ WHOLE READ_ONLY("/"), "at '/' (" },
		{ WHOLE WRITABLE("/tmp"), "at '/tmp' (" },
		{ WHOLE READ_ONLY("/home"), "at '/home' (" },
		{ WHOLE READ_ONLY("/usrx"), "at '/usrx' (" },
		{ WHOLE WRITABLE("/tmp/x"), "at '/tmp/x' (" },
		{ WHOLE WRITABLE("/usr/local/disk"), "at '/usr/local/disk' (rw," },
		{ WHOLE LINE("/usr/disk", "ro,nodev"), "at '/usr/disk' (" },
		{ BASE WRITABLE(SHARE) WRITABLE(SHARE), "'/workspace/a b\\' is missing" },
		{ WHOLE "7 1 0:9 / /usr\n", "cut short" },
		{ "", "'/' is missing" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		cleanup_with(mount_plan_free) struct mount_plan plan = { 0 };
		struct error err = { 0 };

		mount_plan_add(&plan, "/tmp", MOUNT_SAFE);
		mount_plan_add(&plan, "/", MOUNT_READ);
		mount_plan_add_tree(&plan, "/usr", MOUNT_READ);
		mount_plan_add_tree(&plan, "/workspace/a b\\", MOUNT_SAFE);
		mount_plan_add_tree(&plan, "/workspace/a b\\", MOUNT_READ);

		int result = mount_plan_check(&plan, span_of(cases[i].table), &err);
		expect(cases[i].complaint ? result < 0 && strstr(err.text, cases[i].complaint) :
					    result == 0,
		       "case %zu: %s", i, err.text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_any_difference_from_the_plan_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
