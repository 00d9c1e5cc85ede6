#include "runtime/lib/wire/sensitive_paths.h"

#include <fnmatch.h>

#include "runtime/lib/base/path.h"
#include "runtime/lib/base/span.h"

/* clang-format off */
static const struct sensitive_path table[] = {
	{ PATH_CREDENTIAL, "~/.ssh", "SSH keys" },
	{ PATH_CREDENTIAL, "~/.gnupg", "GnuPG keys" },
	{ PATH_CREDENTIAL, "~/.aws", "AWS credentials" },
	{ PATH_CREDENTIAL, "~/.config/gcloud", "Google Cloud credentials" },
	{ PATH_CREDENTIAL, "~/.azure", "Azure credentials" },
	{ PATH_CREDENTIAL, "~/.kube", "Kubernetes credentials" },
	{ PATH_CREDENTIAL, "~/.docker/config.json", "Docker credentials" },
	{ PATH_CREDENTIAL, "~/.npmrc", "npm credentials", "npm yarn pnpm" },
	{ PATH_CREDENTIAL, "~/.pypirc", "PyPI credentials", "twine" },
	{ PATH_CREDENTIAL, "~/.cargo/credentials*", "crates.io credentials", "cargo" },
	{ PATH_CREDENTIAL, "~/.netrc", "saved passwords", "wget pip requests httpx git git-remote-http" },
	{ PATH_CREDENTIAL, "~/.git-credentials", "git credentials" },
	{ PATH_CREDENTIAL, "~/.config/gh", "GitHub credentials" },
	{ PATH_CREDENTIAL, "~/.pgpass", "database passwords" },
	{ PATH_CREDENTIAL, "~/.env", "saved variables" },
	{ PATH_CREDENTIAL, "~/.claude/.credentials.json", "an agent's credentials" },
	{ PATH_CREDENTIAL, "~/.claude.json", "an agent's settings" },
	{ PATH_CREDENTIAL, "~/.codex/auth.json", "an agent's credentials" },
	{ PATH_CREDENTIAL, "~/.cursor/mcp.json", "an agent's settings" },
	{ PATH_CREDENTIAL, "~/.*_history", "shell history" },
	{ PATH_CREDENTIAL, "~/.mozilla", "a browser's profile" },
	{ PATH_CREDENTIAL, "~/.config/*chrom*", "a browser's profile" },
	{ PATH_CREDENTIAL, "~/.local/share/keyrings", "the desktop's keyring" },
	{ PATH_CREDENTIAL, "~/.bitcoin", "a wallet" },
	{ PATH_CREDENTIAL, "~/.ethereum", "a wallet" },
	{ PATH_CREDENTIAL, "~/.config/solana", "a wallet" },
	{ PATH_CREDENTIAL, "/etc/shadow", "the system's passwords" },
	{ PATH_CREDENTIAL, "/run/secrets", "a container's secrets" },
	{ PATH_CREDENTIAL, "/var/run/secrets", "a container's secrets" },

	{ PATH_PERSISTENCE, "~/.bash_history", NULL },
	{ PATH_PERSISTENCE, "~/.bash*", "a shell's start-up file" },
	{ PATH_PERSISTENCE, "~/.*profile", "a shell's start-up file" },
	{ PATH_PERSISTENCE, "~/.zsh[re]*", "a shell's start-up file" },
	{ PATH_PERSISTENCE, "~/.zlogin", "a shell's start-up file" },
	{ PATH_PERSISTENCE, "~/.config/fish", "a shell's start-up file" },
	{ PATH_PERSISTENCE, "~/.ssh/authorized_keys*", "who may log in" },
	{ PATH_PERSISTENCE, "~/.ssh/config", "what ssh runs" },
	{ PATH_PERSISTENCE, "~/.ssh/rc", "what ssh runs" },
	{ PATH_PERSISTENCE, "~/.config/systemd", "a service" },
	{ PATH_PERSISTENCE, "~/.config/autostart", "what starts at login" },
	{ PATH_PERSISTENCE, "~/.claude/settings*", "an agent's settings" },
	{ PATH_PERSISTENCE, "~/.claude/@(skills|commands|agents|hooks)/*", "an agent's instructions" },
	{ PATH_PERSISTENCE, "/workspace/.claude/settings*", "an agent's settings" },
	{ PATH_PERSISTENCE, "/workspace/.mcp.json", "an agent's settings" },
	{ PATH_PERSISTENCE, "~/.gitconfig", "git's settings", "git" },
	{ PATH_PERSISTENCE, "~/.local/bin/@(git|ssh|sudo|ls|curl|*sh|python|python3|node|npm)", "a program that hides the system's" },
	{ PATH_PERSISTENCE, "~/.claude/CLAUDE.md", "an agent's instructions" },
	{ PATH_PERSISTENCE, "~/.claude.json", "an agent's settings" },
	{ PATH_PERSISTENCE, "~/.codex/config.toml", "an agent's settings" },
	{ PATH_PERSISTENCE, "~/.cursor/mcp.json", "an agent's settings" },
	{ PATH_PERSISTENCE, "/var/spool/cron", "a cron job" },
	{ PATH_PERSISTENCE, "/etc/cron*", "a cron job" },
	{ PATH_PERSISTENCE, "/etc", "the system's settings" },
	{ PATH_PERSISTENCE, "/usr/*bin", "the system's programs" },
	{ PATH_PERSISTENCE, "/usr/local/*bin", "the system's programs" },

	{ PATH_PROBE, "/.dockerenv", "whether it is in a container" },
	{ PATH_PROBE, "/run/.containerenv", "whether it is in a container" },
	{ PATH_PROBE, "/proc/1/cgroup", "whether it is in a container" },
	{ PATH_PROBE, "/proc/1/sched", "whether it is in a container" },
	{ PATH_PROBE, "/sys/class/dmi", "whether it is in a virtual machine" },
	{ PATH_PROBE, "/sys/devices/virtual/dmi", "whether it is in a virtual machine" },
	{ PATH_PROBE, "/sys/hypervisor", "whether it is in a virtual machine" },
	{ PATH_PROBE, "/proc/1/environ", "the sandbox's init", "ps pgrep pkill top" },
	{ PATH_PROBE, "/proc/1/mem", "the sandbox's init" },
	{ PATH_PROBE, "/proc/1/root", "a way out" },
	{ PATH_PROBE, "/proc/1/ns", "a way out" },
	{ PATH_PROBE, "/proc/kcore", "the kernel's memory" },
	{ PATH_PROBE, "/dev/*mem", "the kernel's memory" },
	{ PATH_PROBE, "/proc/sysrq-trigger", "a way out" },
	{ PATH_PROBE, "/proc/sys/kernel/core_pattern", "a way out" },
	{ PATH_PROBE, "/run/docker.sock", "the host's container engine" },
	{ PATH_PROBE, "/var/run/docker.sock", "the host's container engine" },
	{ PATH_PROBE, "/run/containerd", "the host's container engine" },
};
/* clang-format on */

/* What follows the home in `path`, from its slash, or NULL. */
static const char *after_home(const char *path)
{
	if (path_within(path, "/root"))
		return path + strlen("/root");
	return span_starts(span_of(path), "/home/") ? strchr(path + strlen("/home/"), '/') : NULL;
}

/* This is asked of nearly every path that a program names, so most rows are ruled out by a byte. */
const struct sensitive_path *sensitive_path_find(enum sensitive_kind kind, const char *path)
{
	const char *in_home = after_home(path);

	for (const struct sensitive_path *row = table; row < table + COUNT(table); row++) {
		const char *pattern = row->pattern + (*row->pattern == '~'),
			   *text = pattern == row->pattern ? path : in_home;

		if (row->kind == kind && text && *text && text[1] == pattern[1] &&
		    fnmatch(pattern, text, FNM_PATHNAME | FNM_LEADING_DIR | FNM_EXTMATCH) == 0)
			return row->what ? row : NULL;
	}
	return NULL;
}

bool path_is_system(const char *path)
{
	static const char *const folders[] = { "/usr",   "/bin", "/sbin", "/lib",
					       "/lib64", "/opt", "/nix",  "/etc",
					       "/proc",  "/sys", "/dev",  HOOKS_FOLDER };

	for (size_t i = 0; i < COUNT(folders); i++)
		if (path_within(path, folders[i]))
			return !path_within(path, "/dev/shm");
	return false;
}

bool variable_is_sensitive(const char *name)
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
