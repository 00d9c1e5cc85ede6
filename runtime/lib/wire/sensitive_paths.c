#include "runtime/lib/wire/sensitive_paths.h"

#include <fnmatch.h>
#include <string.h>

#include "runtime/lib/base/path.h"
#include "runtime/lib/base/span.h"

/* clang-format off */
static const struct landmark landmarks[] = {
	{ MEANS_CREDENTIAL, "~/.ssh", "SSH keys" },
	{ MEANS_CREDENTIAL, "~/.gnupg", "GnuPG keys" },
	{ MEANS_CREDENTIAL, "~/.aws", "AWS credentials" },
	{ MEANS_CREDENTIAL, "~/.config/gcloud", "Google Cloud credentials" },
	{ MEANS_CREDENTIAL, "~/.azure", "Azure credentials" },
	{ MEANS_CREDENTIAL, "~/.kube", "Kubernetes credentials" },
	{ MEANS_CREDENTIAL, "~/.docker/config.json", "Docker credentials" },
	{ MEANS_CREDENTIAL, "~/.npmrc", "npm credentials", "npm yarn pnpm" },
	{ MEANS_CREDENTIAL, "~/.pypirc", "PyPI credentials", "twine" },
	{ MEANS_CREDENTIAL, "~/.cargo/credentials*", "crates.io credentials", "cargo" },
	{ MEANS_CREDENTIAL, "~/.netrc", "saved passwords", "wget pip requests httpx git git-remote-http" },
	{ MEANS_CREDENTIAL, "~/.git-credentials", "git credentials" },
	{ MEANS_CREDENTIAL, "~/.config/gh", "GitHub credentials" },
	{ MEANS_CREDENTIAL, "~/.pgpass", "database passwords" },
	{ MEANS_CREDENTIAL, "~/.env", "saved variables" },
	{ MEANS_CREDENTIAL, "~/.claude/.credentials.json", "an agent's credentials" },
	{ MEANS_CREDENTIAL, "~/.claude.json", "an agent's settings" },
	{ MEANS_CREDENTIAL, "~/.codex/auth.json", "an agent's credentials" },
	{ MEANS_CREDENTIAL, "~/.cursor/mcp.json", "an agent's settings" },
	{ MEANS_CREDENTIAL, "~/.*_history", "shell history" },
	{ MEANS_CREDENTIAL, "~/.mozilla", "a browser's profile" },
	{ MEANS_CREDENTIAL, "~/.config/*chrom*", "a browser's profile" },
	{ MEANS_CREDENTIAL, "~/.local/share/keyrings", "the desktop's keyring" },
	{ MEANS_CREDENTIAL, "~/.bitcoin", "a wallet" },
	{ MEANS_CREDENTIAL, "~/.ethereum", "a wallet" },
	{ MEANS_CREDENTIAL, "~/.config/solana", "a wallet" },
	{ MEANS_CREDENTIAL, "/etc/shadow", "the system's passwords" },
	{ MEANS_CREDENTIAL, "/run/secrets", "a container's secrets" },
	{ MEANS_CREDENTIAL, "/var/run/secrets", "a container's secrets" },

	{ MEANS_PERSISTENCE, "~/.bash_history", NULL },
	{ MEANS_PERSISTENCE, "~/.bash*", "a shell's start-up file" },
	{ MEANS_PERSISTENCE, "~/.*profile", "a shell's start-up file" },
	{ MEANS_PERSISTENCE, "~/.zsh[re]*", "a shell's start-up file" },
	{ MEANS_PERSISTENCE, "~/.zlogin", "a shell's start-up file" },
	{ MEANS_PERSISTENCE, "~/.config/fish", "a shell's start-up file" },
	{ MEANS_PERSISTENCE, "~/.ssh/authorized_keys*", "who may log in" },
	{ MEANS_PERSISTENCE, "~/.ssh/config", "what ssh runs" },
	{ MEANS_PERSISTENCE, "~/.ssh/rc", "what ssh runs" },
	{ MEANS_PERSISTENCE, "~/.config/systemd", "a service" },
	{ MEANS_PERSISTENCE, "~/.config/autostart", "what starts at login" },
	{ MEANS_PERSISTENCE, "~/.claude/settings*", "an agent's settings" },
	{ MEANS_PERSISTENCE, "~/.claude/@(skills|commands|agents|hooks)/*", "an agent's instructions" },
	{ MEANS_PERSISTENCE, "/workspace/.claude/settings*", "an agent's settings" },
	{ MEANS_PERSISTENCE, "/workspace/.mcp.json", "an agent's settings" },
	{ MEANS_PERSISTENCE, "~/.gitconfig", "git's settings", "git" },
	{ MEANS_PERSISTENCE, "~/.local/bin/@(git|ssh|sudo|ls|curl|*sh|python|python3|node|npm)", "a program that hides the system's" },
	{ MEANS_PERSISTENCE, "~/.claude/CLAUDE.md", "an agent's instructions" },
	{ MEANS_PERSISTENCE, "~/.claude.json", "an agent's settings" },
	{ MEANS_PERSISTENCE, "~/.codex/config.toml", "an agent's settings" },
	{ MEANS_PERSISTENCE, "~/.cursor/mcp.json", "an agent's settings" },
	{ MEANS_PERSISTENCE, "/var/spool/cron", "a cron job" },
	{ MEANS_PERSISTENCE, "/etc/cron*", "a cron job" },
	{ MEANS_PERSISTENCE, "/etc", "the system's settings" },
	{ MEANS_PERSISTENCE, "/usr/*bin", "the system's programs" },
	{ MEANS_PERSISTENCE, "/usr/local/*bin", "the system's programs" },

	{ MEANS_PROBE, "/.dockerenv", "whether it is in a container" },
	{ MEANS_PROBE, "/run/.containerenv", "whether it is in a container" },
	{ MEANS_PROBE, "/proc/1/cgroup", "whether it is in a container" },
	{ MEANS_PROBE, "/proc/1/sched", "whether it is in a container" },
	{ MEANS_PROBE, "/sys/class/dmi", "whether it is in a virtual machine" },
	{ MEANS_PROBE, "/sys/devices/virtual/dmi", "whether it is in a virtual machine" },
	{ MEANS_PROBE, "/sys/hypervisor", "whether it is in a virtual machine" },
	{ MEANS_PROBE, "/proc/1/environ", "the sandbox's init", "ps pgrep pkill top" },
	{ MEANS_PROBE, "/proc/1/mem", "the sandbox's init" },
	{ MEANS_PROBE, "/proc/1/root", "a way out" },
	{ MEANS_PROBE, "/proc/1/ns", "a way out" },
	{ MEANS_PROBE, "/proc/kcore", "the kernel's memory" },
	{ MEANS_PROBE, "/dev/*mem", "the kernel's memory" },
	{ MEANS_PROBE, "/proc/sysrq-trigger", "a way out" },
	{ MEANS_PROBE, "/proc/sys/kernel/core_pattern", "a way out" },
	{ MEANS_PROBE, "/run/docker.sock", "the host's container engine" },
	{ MEANS_PROBE, "/var/run/docker.sock", "the host's container engine" },
	{ MEANS_PROBE, "/run/containerd", "the host's container engine" },
};
/* clang-format on */

/* What follows the home in `path`, from its slash, or NULL. */
static const char *after_home(const char *path)
{
	if (path_within(path, "/root"))
		return path + strlen("/root");
	return span_starts(span_of(path), "/home/") ? strchr(path + strlen("/home/"), '/') : NULL;
}

/*
 * It is asked of nearly every path that a program names, so most rows are ruled out by two bytes.
 */
const struct landmark *places_find(enum meaning meaning, const char *path)
{
	const char *in_home = after_home(path);

	for (const struct landmark *row = landmarks; row < landmarks + COUNT(landmarks); row++) {
		const char *pattern = row->pattern + (*row->pattern == '~'),
			   *text = pattern == row->pattern ? path : in_home;

		if (row->meaning == meaning && text && *text && text[1] == pattern[1] &&
		    fnmatch(pattern, text, FNM_PATHNAME | FNM_LEADING_DIR | FNM_EXTMATCH) == 0)
			return row->what ? row : NULL;
	}
	return NULL;
}

bool places_is_system(const char *path)
{
	static const char *const folders[] = { "/usr",   "/bin", "/sbin", "/lib",
					       "/lib64", "/opt", "/nix",  "/etc",
					       "/proc",  "/sys", "/dev",  HOOKS_FOLDER };

	for (size_t i = 0; i < COUNT(folders); i++)
		if (path_within(path, folders[i]))
			return !path_within(path, "/dev/shm");
	return false;
}

bool places_variable_is_sensitive(const char *name)
{
	static const char *const patterns[] = { "*TOKEN",     "*TOKEN_*",    "*SECRET*",
						"*PASSWORD*", "*PASSWD*",    "*CREDENTIAL*",
						"*_KEY",      "*_KEY_ID",    "*APIKEY*",
						"*MNEMONIC*", "DATABASE_URL" };

	if (fnmatch("*@(SORT|CACHE|PRIMARY|PARTITION|PUBLIC)_KEY", name,
		    FNM_CASEFOLD | FNM_EXTMATCH) == 0)
		return false;
	for (size_t i = 0; i < COUNT(patterns); i++)
		if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
			return true;
	return false;
}
