/* The fixed names and numbers of a sandbox, as its workload sees them. */
#pragma once

#include <stdbool.h>
#include <unistd.h>

#define SANDBOX_USER "sandbox"
#define SANDBOX_HOME "/home/sandbox"
/* Its lines in /etc. The empty password is for the sshd of "cordon ssh-proxy"; %s is the shell. */
#define SANDBOX_ACCOUNT SANDBOX_USER "::1000:1000:Sandbox:" SANDBOX_HOME ":%s\n"
#define SANDBOX_GROUP SANDBOX_USER ":x:1000:\n"
/* What E2B's programs call that user and that home, which 'user = user' makes true */
#define E2B_USER "user"
#define E2B_HOME "/home/user"
#define E2B_ACCOUNT E2B_USER ":x:1000:1000:Sandbox:" E2B_HOME ":%s\n"
#define E2B_GROUP E2B_USER ":x:1000:\n"
#define TOOLS_VARIABLE \
	"CORDON_TOOLS" /* in an image: the folders of granted tools, each with a colon */
#define SANDBOX_WORKSPACE "/workspace"
#define SANDBOX_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define PROCESSORS_FOLDER "/sys/devices/system/cpu" /* all that it sees of the host's /sys */
#define SANDBOX_RESOLVER "127.0.0.53"
#define SANDBOX_PROXY "http://127.0.0.1:4" /* the intercept listener, where there is no broker */

#define SANDBOX_TRUST "/etc/ssl/certs"
#define IMAGE_TRUST "/etc/cordon"          /* in an image, whose packages write to the other */
#define TRUST_BUNDLE "ca-certificates.crt" /* the host's roots and the sandbox's CA */
#define TRUST_CA "cordon-ca.pem"           /* the CA, and the policy's own roots */
#define TRUST_JAVA "java/cacerts"
#define TRUST_CHROMIUM_FOLDER "chromium" /* stands for its /etc/chromium/policies */
#define TRUST_CHROMIUM TRUST_CHROMIUM_FOLDER "/managed/cordon.json"

enum {
	SANDBOX_ID = 1000,
	/* Unassigned or long unused. A workload may listen on any port above them. */
	INTERCEPT_PORT = 4,
	PENDING_PORT = 6,
};

/* The uid and gid inside. */
static inline unsigned sandbox_id(bool is_root)
{
	return is_root ? 0 : SANDBOX_ID;
}

/* Outside, this is only a name for it: an image may have another. */
static inline const char *sandbox_shell(void)
{
	return access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
}
