#include "runtime/confined/ca/chromium_policy.h"

#include <openssl/pem.h>

#include "runtime/lib/base/json.h"
#include "runtime/lib/base/text.h"

/* clang-format off */
static const char settings[] = "{"
	/* Neither would get through egress */
	"\"QuicAllowed\": false, \"DnsOverHttpsMode\": \"off\","
	/* Requests that no page made */
	"\"AutofillAddressEnabled\": false, \"AutofillCreditCardEnabled\": false,"
	"\"BrowserNetworkTimeQueriesEnabled\": false, \"BrowserSignin\": 0,"
	"\"ChromeVariations\": 2, \"ComponentUpdatesEnabled\": false,"
	"\"DefaultSearchProviderEnabled\": false, \"DNSInterceptionChecksEnabled\": false,"
	"\"MetricsReportingEnabled\": false, \"NetworkPredictionOptions\": 2,"
	"\"PasswordLeakDetectionEnabled\": false, \"PasswordManagerEnabled\": false,"
	"\"SafeBrowsingProtectionLevel\": 0,"
	"\"SpellcheckLanguageBlocklist\": [\"en-US\"],"
	"\"SyncDisabled\": true, \"TranslateEnabled\": false,"
	"\"CommandLineFlagSecurityWarningsEnabled\": false"
"}";
/* clang-format on */

void chromium_policy_write(struct buffer *out, struct span pem)
{
	json_auto_t *policy = must(json_loads(settings, 0, NULL));
	BIO *source = must(BIO_new_mem_buf(pem.data, (int)pem.length));
	unsigned char *der;
	long length;

	while (PEM_bytes_read_bio(&der, &length, NULL, PEM_STRING_X509, source, NULL, NULL)) {
		auto_buffer struct buffer encoded = { 0 };

		text_base64(&encoded, (struct span){ (const char *)der, (size_t)length });
		json_array_append_new(json_member_array(policy, "CACertificates"),
				      json_from_span(buffer_span(&encoded)));
		OPENSSL_free(der);
	}
	BIO_free(source);
	json_write(out, policy, JSON_INDENT(1));
}
