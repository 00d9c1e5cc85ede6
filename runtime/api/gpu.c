#include "runtime/api/gpu.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"

struct pattern {
	const char *folder, *name, *beneath;
};

/* Not /dev/dri/card*, nor nvidia-modeset: they drive the user's screen. */
static const struct pattern processors[] = { { "/dev", "nvidia[0-9]*" },
					     { "/dev/dri", "renderD*" },
					     { 0 } };
static const struct pattern controls[] = { { "/dev", "nvidiactl" },
					   { "/dev", "nvidia-uvm*" },
					   { 0 } };

static const struct pattern descriptions[] = {
	{ "/sys/class/drm", "renderD*", "/device" },
	{ "/sys/bus/pci/drivers/nvidia", "*:*" },
	{ "/sys/module", "nvidia*" },
	{ "/sys/devices/system", "node" },
	{ "/sys/devices/system", "memory" },
	/* Folders of links, which lead nowhere but to the above */
	{ "/sys/bus/pci", "devices" },
	{ "/sys/class", "drm" },
	{ "/sys/dev", "char" },
	{ "/etc", "OpenCL" },
	{ "/etc", "vulkan" },
	{ "/etc", "glvnd" },
	{ 0 },
};

static int add_matches(const struct pattern *patterns, struct strings *found, struct error *err)
{
	for (const struct pattern *pattern = patterns; pattern->folder; pattern++) {
		auto_dir DIR *dir = dir_open(AT_FDCWD, pattern->folder);

		if (!dir && is_shortage(errno))
			return fail(err, errno, "--gpu: cannot list '%s'", pattern->folder);
		for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
			auto_free char *path = xformat("%s/%s%s", pattern->folder, entry->d_name,
						       pattern->beneath ? pattern->beneath : "");
			char *real;

			if (fnmatch(pattern->name, entry->d_name, 0) == 0 &&
			    (real = path_real(path)))
				strings_adopt(found, real);
		}
	}
	return 0;
}

int gpu_find(struct strings *devices, struct strings *readable, struct error *err)
{
	if (add_matches(processors, devices, err) < 0)
		return -1;
	if (devices->count == 0)
		return fail(err, ERR_UNAVAILABLE,
			    "--gpu: this host has no /dev/nvidia0 or /dev/dri/renderD*; load its "
			    "driver (for NVIDIA, run nvidia-smi once), or go without");
	return add_matches(controls, devices, err) < 0 ? -1 :
							 add_matches(descriptions, readable, err);
}
