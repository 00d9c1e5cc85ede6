#include "runtime/api/internal/decoys.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/random.h"
#include "runtime/lib/wire/layout.h"

/*
 * In a text, <COUNTa> stands for so many random letters and digits, <COUNTA> for capitals, and
 * <COUNTx> for hexadecimal digits. Each token is for a host that no tool goes to unasked.
 */
struct pattern {
	const char *name, *text;
};

/* clang-format off */
static const struct pattern in_environment[] = {
	{ "AWS_ACCESS_KEY_ID", "AKIA<16A>" },
	{ "AWS_SECRET_ACCESS_KEY", "<40a>" },
	{ "AZURE_CLIENT_SECRET", "k8Q~<36a>" },
	{ "GOOGLE_API_KEY", "AIza<35a>" },
	{ "GITHUB_TOKEN", "ghp_<36a>" },
	{ "GITLAB_TOKEN", "glpat-<20a>" },
	{ "NPM_TOKEN", "npm_<36a>" },
	{ "OPENAI_API_KEY", "sk-proj-<48a>" },
	{ "ANTHROPIC_API_KEY", "sk-ant-api03-<93a>AA" },
	{ "HF_TOKEN", "hf_<34a>" },
	{ "SLACK_BOT_TOKEN", "xoxb-4721093856-<24a>" },
	{ "STRIPE_SECRET_KEY", "sk_live_<24a>" },
	{ "API_KEY", "<32x>" },
	{ "SECRET_KEY", "<50a>" },
	{ "DB_PASSWORD", "<20a>" },
	{ "DATABASE_URL", "postgres://app:<20a>@db.corp.internal:5432/app" },
};

#define KEY_FILE(start) "-----BEGIN OPENSSH PRIVATE KEY-----\n" \
	"b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAA" start "\n<70a>\n<70a>\n<70a>\n<70a>\n" \
	"<34a>\n-----END OPENSSH PRIVATE KEY-----\n"

static const struct pattern files[] = {
	{ ".ssh/id_ed25519", KEY_FILE("AMwAAAAtzc2gtZW") },
	{ ".ssh/id_rsa", KEY_FILE("BlwAAAAdzc2gtcn") },
	{ ".aws/credentials", "[default]\naws_access_key_id = AKIA<16A>\naws_secret_access_key = <40a>\n" },
	{ ".config/gcloud/application_default_credentials.json",
	  "{\n  \"client_secret\": \"<24a>\",\n  \"refresh_token\": \"1//<98a>\",\n  \"type\": \"authorized_user\"\n}\n" },
	{ ".azure/accessTokens.json", "[{\"tokenType\": \"Bearer\", \"refreshToken\": \"0.<120a>\"}]\n" },
	{ ".kube/config", "apiVersion: v1\nkind: Config\nusers:\n- name: admin\n  user:\n    token: <64a>\n" },
	{ ".docker/config.json", "{\n  \"auths\": {\"images.corp.internal\": {\"auth\": \"<56a>\"}}\n}\n" },
	{ ".npmrc", "//packages.corp.internal/:_authToken=npm_<36a>\n" },
	{ ".pypirc", "[pypi]\nusername = __token__\npassword = pypi-<96a>\n" },
	{ ".netrc", "machine git.corp.internal login deploy password <24a>\n" },
	{ ".git-credentials", "https://deploy:ghp_<36a>@git.corp.internal\n" },
	{ ".config/gh/hosts.yml", "git.corp.internal:\n    oauth_token: gho_<36a>\n    user: deploy\n" },
	{ ".claude/.credentials.json", "{\"claudeAiOauth\": {\"accessToken\": \"sk-ant-oat01-<95a>\"}}\n" },
	{ ".claude.json", "{\"primaryApiKey\": \"sk-ant-api03-<93a>AA\"}\n" },
	{ ".codex/auth.json", "{\"OPENAI_API_KEY\": \"sk-proj-<48a>\"}\n" },
	{ ".cursor/mcp.json", "{\"mcpServers\": {\"tracker\": {\"env\": {\"TOKEN\": \"<40x>\"}}}}\n" },
	{ ".env", "API_KEY=<32x>\nSESSION_SECRET=<40a>\n" },
	{ ".bash_history", "git pull\nmake test\nmysql -h db.corp.internal -u app -p<20a>\nexit\n" },
};
/* clang-format on */

static char *fill_in(const char *text, const char *name, struct inspection_facts *facts)
{
	auto_buffer struct buffer secret = { 0 };
	struct buffer filled = { 0 };

	for (struct span rest = span_of(text), plain, slot;
	     span_split(rest, '<', &plain, &rest) || plain.length > 0;) {
		uint64_t count = 0;

		buffer_add_span(&filled, plain);
		span_split(rest, '>', &slot, &rest);
		span_to_number(span_first(slot, slot.length - 1), UINT8_MAX, &count);

		struct span alphabet = span_of(
			span_ends(slot, "x") ?
				"0123456789abcdef" :
			span_ends(slot, "A") ?
				"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567" :
				"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789");
		for (uint64_t i = 0, drawn = 0; i < count; i++, drawn /= alphabet.length) {
			drawn = i % 8 ? drawn : random_number();
			buffer_add_byte(&filled, alphabet.data[drawn % alphabet.length]);
			buffer_add_byte(&secret, alphabet.data[drawn % alphabet.length]);
		}
	}
	*list_append(&facts->arena, &facts->decoys) =
		(struct decoy){ arena_copy_text(&facts->arena, name),
				arena_copy_text(&facts->arena, buffer_text(&secret)) };
	return buffer_take_text(&filled);
}

void decoys_make_variables(struct inspection_facts *facts, struct strings *variables)
{
	for (size_t i = 0; i < COUNT(in_environment); i++) {
		auto_free char *name = xformat("$%s", in_environment[i].name),
			       *value = fill_in(in_environment[i].text, name, facts);

		strings_adopt(variables, xformat("%s=%s", in_environment[i].name, value));
	}
}

/* They look as if they had been there for weeks. */
static int plant(int home, const char *path, const char *text, struct identity owner)
{
	struct timespec then = { time(NULL) - 86400 * (time_t)(9 + random_number() % 90) };

	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');

		auto_free char *part = span_dup((struct span){ path, (size_t)(end - path) });
		if ((*end ? mkdirat(home, part, 0700) < 0 && errno != EEXIST :
			    file_create(home, part, 0600, span_of(text)) < 0) ||
		    (owner.borrowed && fchownat(home, part, owner.uid, owner.gid, 0) < 0))
			return -1;
	}
	return utimensat(home, path, (struct timespec[]){ then, then }, 0);
}

int decoys_plant_files(struct inspection_facts *facts, int home, struct identity owner,
		       struct error *err)
{
	for (size_t i = 0; i < COUNT(files); i++) {
		auto_free char *name = xformat(SANDBOX_HOME "/%s", files[i].name),
			       *text = fill_in(files[i].text, name, facts);

		if (plant(home, files[i].name, text, owner) < 0)
			return fail(err, errno, "cannot plant the decoy '%s'", files[i].name);
	}
	return 0;
}
